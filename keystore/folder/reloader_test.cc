#include "keystore/folder/reloader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "keystore/folder/folder_fixture.h"
#include "rsa/evp_key.h"

namespace stampede {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ReloaderTest : public FolderFixture {
 protected:
  ~ReloaderTest() override { StallLoading(false); }

  void StallLoading(bool stalls) {
    loading_stalls_ = stalls;
    loading_stalls_.notify_all();
  }

  // These give the changes as text, and leave the errors in `errors_`.
  std::string Reload() { return Note(reloader_.Reload()); }
  std::string ReloadImpatiently() { return Note(reloader_.Reload(Duration())); }
  std::string Poll() { return Note(reloader_.Poll(loading_stalls_ ? Duration() : kUntilLoaded)); }
  std::string Settle() {
    offered_.clear();
    EXPECT_EQ(Poll(), "");
    EXPECT_EQ(errors_, "");
    return Poll();
  }

  // Key k has versions 1, the primary, and 2.
  void StartWithTwoVersions() {
    Write("a/k.pem", Pem(0));
    Write("a/k.v2.pem", Pem(1));
    Write("a/k.yaml", "primary: 1");
    ASSERT_EQ(Reload(), "key_added k, version_added k 1, version_added k 2");
  }

  // As the kubelet does, but for the links at the top, which it changes later.
  void SwapSecret(const std::string& data, const std::map<std::string, std::string>& files) {
    for (const auto& [name, contents] : files) Write(fs::path("a") / data / name, contents);
    std::error_code none;
    const fs::path old = fs::read_symlink(root_ / "a/..data", none);
    fs::create_directory_symlink(data, root_ / "a/..data_tmp");
    fs::rename(root_ / "a/..data_tmp", root_ / "a/..data");
    if (!old.empty()) Remove("a" / old);
  }

  const StoredKey& k() const { return *last_.snapshot->Find("k"); }

  KeyReload last_;
  std::string errors_;
  std::vector<std::string> offered_;  // File names, since Settle last began.
  std::string refused_;

 private:
  std::vector<absl::StatusOr<Admission>> Admit(std::span<const StoredVersion> versions) {
    loading_stalls_.wait(true);
    std::vector<absl::StatusOr<Admission>> verdicts;
    for (const StoredVersion& version : versions) {
      offered_.push_back(version.file.filename());
      verdicts.emplace_back(Admission());
      if (offered_.back() == refused_) verdicts.back() = absl::InternalError("it failed its trial");
    }
    return verdicts;
  }

  std::string Note(KeyReload reload) {
    last_ = std::move(reload);
    errors_ = Lines(last_.errors);
    return absl::StrJoin(last_.changes, ", ", [](std::string* out, const KeyChange& change) {
      absl::StrAppend(out, KeyChangeName(change.kind), " ", change.key);
      if (change.version != 0) absl::StrAppend(out, " ", change.version);
    });
  }

  std::atomic<bool> loading_stalls_ = false;
  KeyReloader reloader_{folders_, [this](auto versions) { return Admit(versions); }};
};

TEST_F(ReloaderTest, FollowsARotation) {
  Write("a/k.pem", Pem(0));
  EXPECT_EQ(Reload(), "key_added k, version_added k 1");
  const std::weak_ptr<const PrivateKey> first = k().versions[0].key;

  Write("a/k.yaml", "primary: 1");
  Write("a/k.v2.pem", Pem(1));
  EXPECT_EQ(Settle(), "version_added k 2");
  EXPECT_THAT(offered_, ElementsAre("k.v2.pem"));
  Write("a/k.yaml", "primary: 2\njwks: true");
  EXPECT_EQ(Settle(), "primary_changed k 2, policy_changed k");
  EXPECT_THAT(offered_, IsEmpty());
  Write("a/k.yaml", "primary: 2\njwks: true\ndisabled: [1]");
  EXPECT_EQ(Settle(), "version_disabled k 1");
  Write("a/k.yaml", "primary: 2\njwks: true");
  EXPECT_EQ(Settle(), "version_enabled k 1");
  EXPECT_THAT(offered_, ElementsAre("k.pem"));
  EXPECT_EQ(k().versions[0].key, first.lock());

  Remove("a/k.pem");
  EXPECT_EQ(Settle(), "version_removed k 1");
  EXPECT_TRUE(first.expired());
  Write("a/k.v2.pem", Pem(2));
  EXPECT_EQ(Settle(), "version_replaced k 2");
  Remove("a/k.v2.pem");
  Remove("a/k.yaml");
  EXPECT_EQ(Settle(), "version_removed k 2, key_removed k");
  EXPECT_EQ(last_.keys_in_error, 0);
}

TEST_F(ReloaderTest, TheSameKeysGiveTheSameSnapshot) {
  StartWithTwoVersions();
  const auto snapshot = last_.snapshot;
  Write("a/k.pem", "A note.\n" + Pem(0));
  Write("a/k.yaml", "primary: 1  # Still.");
  Write("a/notes.txt", "");
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(Reload(), "");
  EXPECT_EQ(last_.snapshot, snapshot);
}

TEST_F(ReloaderTest, ABadFileLeavesItsKeyAsItWasAndIsReportedOnce) {
  StartWithTwoVersions();
  for (const auto& [file, contents] : std::initializer_list<std::pair<std::string, std::string>>{
           {"a/k.pem", Pem(0).substr(0, 700)},
           {"a/k.yaml", ""},
           {"a/k.yaml", "primary: [1"},
           {"a/k.yaml", "primary: 3"},
           {"a/k.v3.pem", ""},
           {"a/k.der", Pem(2)},
           {"b/k.v3.pem", Pem(2)},
           {"a/k.v0.pem", Pem(2)}}) {
    Write(file, contents);
    EXPECT_EQ(Reload(), "");
    EXPECT_THAT(errors_, HasSubstr(file));
    EXPECT_EQ(Settle() + Reload(), "");
    EXPECT_EQ(errors_, "");
    EXPECT_EQ(last_.keys_in_error, 1);

    Remove(file);
    Write("a/k.pem", Pem(0));
    Write("a/k.yaml", "primary: 1");
    EXPECT_EQ(Settle(), "");
    EXPECT_EQ(last_.keys_in_error, 0) << file;
  }
}

TEST_F(ReloaderTest, OtherKeysReloadBesideABadOne) {
  Write("a/bad.pem", "");
  Write("a/k.pem", Pem());
  EXPECT_EQ(Reload(), "key_added k, version_added k 1");
}

TEST_F(ReloaderTest, APollIgnoresWhatItSeesOnlyOnce) {
  StartWithTwoVersions();
  const std::string policy = "primary: 2\ndisabled: [1]";
  Write("a/k.yaml", policy);
  Reload();
  const auto snapshot = last_.snapshot;
  Write("a/k.yaml", "primary: 2\n");
  Poll();
  Remove("a/k.yaml");
  Remove("a/k.v2.pem");
  Poll();
  Write("a/k.yaml", policy);
  Write("a/k.v2.pem", Pem(1));
  Settle();
  EXPECT_EQ(last_.snapshot, snapshot);
}

TEST_F(ReloaderTest, ANewKeyWaitsAPollForItsPolicy) {
  Write("a/k.pem", Pem());
  EXPECT_EQ(Poll(), "");
  Write("a/k.yaml", "purpose: decrypt");
  EXPECT_EQ(Settle(), "key_added k, version_added k 1");
  EXPECT_EQ(k().policy.purpose, Purpose::kDecrypt);
}

TEST_F(ReloaderTest, ANewVersionWaitsForItsPolicy) {
  Write("a/k.pem", Pem(0));
  Reload();
  Write("a/k.v2.pem", Pem(1));
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(errors_, HasSubstr("must name the primary"));
  Write("a/k.yaml", "primary: 1");
  EXPECT_EQ(Settle(), "version_added k 2");
}

TEST_F(ReloaderTest, AnUnreadableFolderKeepsItsKeys) {
  StartWithTwoVersions();
  fs::rename(root_ / "a", root_ / "away");
  Write("a", "not a folder");
  Write("b/other.pem", Pem(2));
  EXPECT_EQ(Reload(), "key_added other, version_added other 1");
  EXPECT_THAT(errors_, HasSubstr("a: cannot read this key folder"));
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(last_.keys_in_error, 1);
  Remove("a");
  fs::rename(root_ / "away", root_ / "a");
  Remove("a/k.v2.pem");
  EXPECT_EQ(Settle(), "version_removed k 2");
  EXPECT_EQ(last_.keys_in_error, 0);
}

TEST_F(ReloaderTest, DeletingTheFolderRevokesItsKeys) {
  StartWithTwoVersions();
  fs::remove_all(root_ / "a");
  EXPECT_EQ(Poll(), "");
  EXPECT_THAT(errors_, HasSubstr("a: cannot read this key folder"));
  EXPECT_EQ(Poll(), "version_removed k 1, version_removed k 2, key_removed k");
}

TEST_F(ReloaderTest, AMisnamedPolicyNeverLeavesItsKeyToTheDefaults) {
  Write("a/k.pem", Pem(0));
  Write("a/k.yaml", "disabled: [1]");
  Reload();
  fs::rename(root_ / "a/k.yaml", root_ / "a/k.v1.yaml");
  Write("a/wrap.v1.yaml", "purpose: decrypt");
  Write("a/wrap.v1.pem", Pem(1));
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(errors_, HasSubstr("wrap.v1.yaml: one policy governs all"));
  EXPECT_FALSE(k().versions[0].enabled);
  fs::rename(root_ / "a/wrap.v1.yaml", root_ / "a/wrap.yaml");
  EXPECT_EQ(Settle(), "key_added wrap, version_added wrap 1");
}

TEST_F(ReloaderTest, RenamingBesideABadPolicyKeepsTheVersion) {
  StartWithTwoVersions();
  Write("a/k.yaml", "primary: [");
  fs::rename(root_ / "a/k.pem", root_ / "a/k.v1.pem");
  EXPECT_EQ(Settle(), "");
}

TEST_F(ReloaderTest, DisablingAppliesBesideABadFile) {
  StartWithTwoVersions();
  Write("a/k.v3.pem", "junk");
  Write("a/k.yaml", "primary: 2\njwks: true");
  EXPECT_EQ(Settle(), "");
  Write("a/k.yaml", "primary: 2\ndisabled: [1]");
  EXPECT_EQ(Settle(), "version_disabled k 1, primary_changed k 2");
  Write("a/k.yaml", "primary: 3\ndisabled: [2]");
  EXPECT_EQ(Settle(), "version_disabled k 2");
  EXPECT_FALSE(k().FindVersion(1)->enabled);
}

TEST_F(ReloaderTest, DeletingAppliesBesideABadPolicy) {
  StartWithTwoVersions();
  const std::weak_ptr<const PrivateKey> first = k().versions[0].key;
  Write("a/k.yaml", "junk");
  Remove("a/k.pem");
  EXPECT_EQ(Settle(), "version_removed k 1");
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(k().primary, 1);
  Remove("a/k.v2.pem");
  fs::create_symlink("nothing", root_ / "a/k.v2.pem");
  EXPECT_EQ(Settle(), "version_removed k 2, key_removed k");
}

TEST_F(ReloaderTest, RevocationsDoNotWaitForARestlessSibling) {
  StartWithTwoVersions();
  Write("a/k.yaml", "primary: 1\ndisabled: [2]");
  Write("a/k.v3.pem", "1");
  EXPECT_EQ(Poll(), "");
  Write("a/k.v3.pem", "2");
  EXPECT_EQ(Poll(), "version_disabled k 2");
}

TEST_F(ReloaderTest, DisablingThePrimarySuspendsTheKey) {
  StartWithTwoVersions();
  Write("a/k.yaml", "primary: 2\ndisabled: [1, 2]");
  EXPECT_EQ(Settle(), "version_disabled k 1, version_disabled k 2, primary_changed k 2");
  EXPECT_EQ(last_.keys_in_error, 0);
}

TEST_F(ReloaderTest, DisablingAppliesFromAPolicyThatIsOtherwiseWrong) {
  StartWithTwoVersions();
  Write("a/k.yaml", "primary: 2\ndisabled: [1, one]\nhashs: sha256");
  EXPECT_EQ(Settle(), "version_disabled k 1, primary_changed k 2");
  EXPECT_THAT(errors_, HasSubstr("\"hashs\" is not a supported field"));
  Write("a/k.yaml", "disabled: 2\nhashs: sha256\n" + std::string(40'000, '\n'));
  EXPECT_EQ(Settle(), "version_disabled k 2");
}

TEST_F(ReloaderTest, DisablingAppliesFromAnyWellFormedYaml) {
  StartWithTwoVersions();
  for (const char* policy :
       {R"({"primary": null, "disabled": [2]})", "passphrase_file:\ndisabled: [2]",
        "disabled: []\nprimary: 1\ndisabled: [2]", "primary: 1\n---\ndisabled: [~, 2]",
        "a: &x 1\nprimary: *x\ndisabled: 2"}) {
    Write("a/k.yaml", policy);
    EXPECT_EQ(Settle(), "version_disabled k 2") << policy;
    Write("a/k.yaml", "primary: 1");
    EXPECT_EQ(Settle(), "version_enabled k 2");
  }
}

TEST_F(ReloaderTest, AKeyWithNoEnabledVersionMayAwaitItsPrimary) {
  StartWithTwoVersions();
  Write("a/k.yaml", "primary: 3\ndisabled: [1, 2]");
  EXPECT_THAT(Settle(), HasSubstr("version_disabled k 1, version_disabled k 2"));
  EXPECT_EQ(last_.keys_in_error, 0);
}

TEST_F(ReloaderTest, ADeletedPolicyIsNamedAsTheFaultOfAKeyWithSeveralVersions) {
  StartWithTwoVersions();
  Remove("a/k.yaml");
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(errors_, HasSubstr("the policy is gone"));
  EXPECT_THAT(errors_, testing::Not(HasSubstr("primary: 1")));
}

TEST_F(ReloaderTest, DisablingAppliesFromAPolicyThatNeverSettles) {
  StartWithTwoVersions();
  Write("a/k.yaml", "primary: 1\ndisabled: [2]  # At noon.");
  EXPECT_EQ(Poll(), "");
  Write("a/k.yaml", "primary: 1\ndisabled: [2]  # A second later.");
  EXPECT_EQ(Poll(), "version_disabled k 2");
}

TEST_F(ReloaderTest, RevocationsDoNotWaitForLoading) {
  Write("a/leaked.pem", Pem(2));
  Reload();
  StartWithTwoVersions();
  StallLoading(true);
  Write("a/new.pem", Pem(3));
  Write("a/k.v3.pem", Pem(4));
  Write("a/k.yaml", "primary: 3\ndisabled: [1]");
  Remove("a/leaked.pem");
  EXPECT_EQ(Poll(), "");
  EXPECT_EQ(Poll(), "version_disabled k 1, version_removed leaked 1, key_removed leaked");
  Remove("a/k.v2.pem");
  EXPECT_EQ(ReloadImpatiently(), "version_removed k 2");

  StallLoading(false);
  Reload();
  EXPECT_EQ(k().primary, 3);
  EXPECT_FALSE(k().FindVersion(1)->enabled);
  EXPECT_NE(last_.snapshot->Find("new"), nullptr);
}

TEST_F(ReloaderTest, AnOpenPolicyCanOnlyDisable) {
  StartWithTwoVersions();
  Write("a/k.yaml", "primary: 1\ndisabled: [2]");
  Reload();
  std::ofstream writer(root_ / "a/k.yaml");
  writer << "primary: 1\n" << std::flush;
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(errors_, HasSubstr("k.yaml: a program still has it open for writing"));
  EXPECT_EQ(Reload(), "");
  writer << "disabled: [1]\n" << std::flush;
  EXPECT_EQ(Settle(), "version_disabled k 1");
  writer.close();
  EXPECT_EQ(Settle(), "version_enabled k 2");
  EXPECT_EQ(last_.keys_in_error, 0);
}

TEST_F(ReloaderTest, AnOpenKeyFileWaits) {
  std::ofstream writer(root_ / "a/k.pem");
  writer << Pem() << std::flush;
  EXPECT_EQ(Reload(), "");
  writer.close();
  EXPECT_EQ(Settle(), "key_added k, version_added k 1");
}

TEST_F(ReloaderTest, ADeletedPolicyStaysInForce) {
  Write("a/k.pem", Pem());
  for (const char* policy : {"hashes: sha512", "disabled: [1]"}) {
    Write("a/k.yaml", policy);
    Reload();
    const auto snapshot = last_.snapshot;
    Remove("a/k.yaml");
    EXPECT_EQ(Settle(), "");
    EXPECT_THAT(errors_, HasSubstr("k.yaml: the policy is gone"));
    Reload();
    EXPECT_EQ(last_.snapshot, snapshot);
    EXPECT_EQ(last_.keys_in_error, 1);
  }
  Write("a/k.yaml", "purpose: sign");
  EXPECT_EQ(Settle(), "version_enabled k 1");
  EXPECT_EQ(last_.keys_in_error, 0);
}

TEST_F(ReloaderTest, OnlyAKeyThatWasNeverUsedTakesALatePolicysPurpose) {
  Write("a/k.pem", Pem(0));
  Write("a/used.pem", Pem(1));
  Reload();
  const auto as_signer = k().versions[0].claim;
  EXPECT_TRUE(last_.snapshot->Find("used")->versions[0].claim->Use());
  Write("a/k.yaml", "purpose: decrypt");
  Write("a/used.yaml", "purpose: decrypt");
  EXPECT_EQ(Settle(), "policy_changed k");
  EXPECT_THAT(errors_, HasSubstr("used.pem: its purpose is decrypt, but it has served"));
  EXPECT_EQ(k().policy.purpose, Purpose::kDecrypt);
  EXPECT_FALSE(as_signer->Use());  // As a call that still has the old snapshot would.

  Write("a/k.yaml", "primary: 1");  // It has lost its first line.
  EXPECT_EQ(Settle(), "");
  EXPECT_TRUE(k().versions[0].claim->Use());
}

TEST_F(ReloaderTest, OneUsedVersionKeepsTheOthersPurposeToo) {
  StartWithTwoVersions();
  EXPECT_TRUE(k().versions[1].claim->Use());
  Write("a/k.yaml", "primary: 1\npurpose: decrypt");
  EXPECT_EQ(Settle(), "");
  EXPECT_TRUE(k().versions[0].claim->Use());
}

TEST(PurposeClaimTest, OfAFirstUseAndAWithdrawalExactlyOneSucceeds) {
  for (int i = 0; i < 200; ++i) {
    PurposeClaim claim;
    bool used = false;
    std::jthread caller([&] { used = claim.Use(); });
    if (i % 2 == 0) std::this_thread::yield();
    const bool withdrawn = claim.Withdraw();
    caller.join();
    EXPECT_NE(used, withdrawn);
  }
}

TEST_F(ReloaderTest, ARotationThatStraddlesTwoPollsNeverLeavesThePrimaryDisabled) {
  Write("a/k.pem", Pem(0));
  Reload();
  Write("a/k.v2.pem", Pem(1));
  Write("a/k.yaml", "primary: 2\ndisabled: [1]");
  EXPECT_EQ(Poll(), "");
  Remove("a/k.pem");
  EXPECT_EQ(Poll(), "version_disabled k 1, version_added k 2, primary_changed k 2");
  Poll();
  EXPECT_EQ(k().primary, 2);
  EXPECT_EQ(k().FindVersion(1), nullptr);
}

TEST_F(ReloaderTest, RenamingIsNoRevocation) {
  StartWithTwoVersions();
  Write("a/k.v3.pem", "junk");
  fs::rename(root_ / "a/k.pem", root_ / "a/k.v1.key");
  EXPECT_EQ(Settle(), "");
}

TEST_F(ReloaderTest, ARefusedVersionIsABadFileUntilAReloadAdmitsIt) {
  StartWithTwoVersions();
  refused_ = "k.v3.pem";
  Write("a/k.v3.pem", Pem(2));
  Write("a/k.yaml", "primary: 1\ndisabled: [2]");
  EXPECT_EQ(Settle(), "version_disabled k 2");
  EXPECT_THAT(errors_, HasSubstr("a/k.v3.pem: it failed its trial"));
  refused_ = "";
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(offered_, IsEmpty());
  EXPECT_EQ(Reload(), "version_added k 3");
}

TEST_F(ReloaderTest, AModulusKeepsItsPurposeAfterItsKeyIsGone) {
  Write("a/k.pem", Pem(0));
  Write("a/k.yaml", "purpose: decrypt");
  Reload();
  EXPECT_TRUE(k().versions[0].claim->Use());
  Write("a/k.yaml", "purpose: sign");
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(errors_, HasSubstr("it has served the purpose decrypt"));
  Remove("a/k.pem");
  EXPECT_EQ(Settle(), "version_removed k 1, key_removed k");
  Write("b/other.pem", Pem(0));
  Write("b/other.yaml", "purpose: blind_sign");
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(errors_, HasSubstr("a/k.pem has the same modulus and the purpose decrypt"));
  Write("b/other.yaml", "purpose: decrypt");
  EXPECT_EQ(Settle(), "key_added other, version_added other 1");
}

TEST_F(ReloaderTest, FollowsThePassphraseFile) {
  Write("a/k.pem", AsText(ToPem(*Key(0), std::nullopt, AsBytes("old"))));
  Write("a/k.yaml", "passphrase_file: ../secret");
  EXPECT_EQ(Reload(), "");
  Write("secret", "old\n");
  EXPECT_EQ(Settle(), "key_added k, version_added k 1");
  Write("secret", "new\n");
  EXPECT_EQ(Settle(), "");
  EXPECT_THAT(errors_, HasSubstr("the passphrase is wrong"));
  Write("a/k.pem", AsText(ToPem(*Key(0), std::nullopt, AsBytes("new"))));
  EXPECT_EQ(Settle(), "");
  EXPECT_EQ(last_.keys_in_error, 0);
}

TEST_F(ReloaderTest, ASecretsSwapAppliesWholeBeforeItsLinksFollow) {
  SwapSecret("..1", {{"k.pem", Pem(0)}, {"old.pem", Pem(1)}});
  for (const fs::path name : {"k.pem", "old.pem"})
    fs::create_symlink("..data" / name, root_ / "a" / name);
  Reload();
  offered_.clear();
  SwapSecret("..2", {{"k.pem", Pem(0)}, {"k.v2.pem", Pem(2)}, {"k.yaml", "primary: 2"}});
  EXPECT_EQ(Reload(),
            "version_added k 2, primary_changed k 2, version_removed old 1, key_removed old");
  EXPECT_EQ(errors_, "");
  EXPECT_THAT(offered_, ElementsAre("k.v2.pem"));
  EXPECT_EQ(k().versions[0].file, root_ / "a/k.pem");

  Remove("a/..2");
  EXPECT_EQ(Reload(), "");
  EXPECT_THAT(errors_, HasSubstr("cannot read this key folder"));
}

}  // namespace
}  // namespace stampede
