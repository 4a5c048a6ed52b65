#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/folder_lock.h"

namespace stampede {

absl::Status RunStep(const StepOptions& options) {
  return WithFolderLocked(options.folder, [&] {
    const absl::StatusOr<PolicyEdit> edit =
        PlanStep(options.folder, options.name, options.step, options.version);
    if (!edit.ok()) return edit.status();
    if (!edit->contents.empty()) {
      DraftFile draft(edit->file);
      absl::Status status = draft.Write(edit->contents);
      if (status.ok()) status = edit->exists ? draft.Replace() : draft.Publish();
      if (!status.ok()) return status;
    }
    const Policy& policy = edit->policy;
    const uint32_t primary = policy.primary.value_or(options.version);
    return Print(absl::StrCat(
        edit->contents.empty() ? "Left " : "Wrote ", Printable(edit->file.native()), ": primary ",
        primary, ", retired [", absl::StrJoin(policy.retired, ", "), "], disabled [",
        absl::StrJoin(policy.disabled, ", "), "]\n",
        policy.Disables(primary) ? "The key is suspended until you promote another version\n"
                                 : ""));
  });
}

}  // namespace stampede
