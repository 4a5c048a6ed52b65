package stampede

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"stampede.example/stampede/internal/testserver"
)

// These have a JWT's alphabet. The first may sign, and the second only get.
var (
	signerToken = "eyJ-_." + strings.Repeat("s", 5000) + ".c2ln"
	readerToken = "eyJ-_." + strings.Repeat("r", 5000) + ".c2ln"
)

// startWithTokens returns a server that knows both tokens, and a folder for the file "token".
func startWithTokens(t *testing.T) (*testserver.Server, testserver.Folder) {
	folder := testserver.NewFolder(t, map[string]string{"access.yaml": fmt.Sprintf(`rules:
  - {identity: signer, token_sha256: "%x", keys: [jwt], operations: [sign, get]}
  - {identity: reader, token_sha256: "%x", keys: [jwt], operations: [get]}
`, sha256.Sum256([]byte(signerToken)), sha256.Sum256([]byte(readerToken)))})
	return testserver.Start(t, standardKeys(t), "--access", folder.Path("access.yaml")), folder
}

// project replaces the token as the kubelet does.
func project(t *testing.T, folder testserver.Folder, token string) {
	data := testserver.NewFolder(t, map[string]string{"token": token})
	check(t, os.Symlink(string(data), folder.Path("..data_tmp")))
	check(t, os.Rename(folder.Path("..data_tmp"), folder.Path("..data")))
	if err := os.Symlink("..data/token", folder.Path("token")); !errors.Is(err, os.ErrExist) {
		check(t, err)
	}
}

// rereadAt makes the next timed reread due after so long.
func rereadAt(client *Client, wait instant) { client.keyring.due.Store(int64(now() + wait)) }

func TestProjectedTokenIsFollowedWithoutARefusal(t *testing.T) {
	server, folder := startWithTokens(t)
	project(t, folder, readerToken)
	client := newClient(t, server.Address, Config{TokenFile: folder.Path("token")})
	expectError(t, signAndVerify(t.Context(), client, 0), codes.PermissionDenied, ErrPermissionDenied)
	project(t, folder, "\ufeff"+signerToken+"\r\n")
	eventually(t, "the new token is sent", func() bool { return signAndVerify(t.Context(), client, 0) == nil })
}

func TestRefusedTokenIsReplacedWithinTheCall(t *testing.T) {
	server, folder := startWithTokens(t)
	for _, call := range []func(*Client) error{
		func(client *Client) error { return signAndVerify(t.Context(), client, 0) },
		func(client *Client) error { _, err := client.Key(t.Context(), "jwt"); return err },
	} {
		project(t, folder, "hidden")
		client := newClient(t, server.Address, Config{TokenFile: folder.Path("token")})
		rereadAt(client, testserver.Patience)
		err := call(client)
		expectError(t, err, codes.Unauthenticated, ErrUnauthenticated)
		if strings.Contains(fmt.Sprint(err), "hidden") {
			t.Errorf("got %v", err)
		}
		project(t, folder, signerToken)
		check(t, call(client))
	}
}

func TestUnusableTokenFileLeavesTheLastGoodToken(t *testing.T) {
	server, folder := startWithTokens(t)
	folder.Write(t, "token", signerToken)
	client := newClient(t, server.Address, Config{TokenFile: folder.Path("token")})
	signAfterReread := func() error {
		rereadAt(client, 0)
		return signAndVerify(t.Context(), client, 0)
	}
	for _, contents := range []string{"", "two words", readerToken[:100], readerToken[:100], readerToken[:200]} {
		folder.Write(t, "token", contents)
		check(t, signAfterReread())
	}
	folder.Remove(t, "token")
	check(t, signAfterReread())
	check(t, syscall.Mkfifo(folder.Path("token"), 0o600))
	check(t, signAfterReread())
	folder.Write(t, "token", readerToken)
	expectError(t, signAfterReread(), codes.PermissionDenied, ErrPermissionDenied)
}

func TestRefusalIsRetriedOnceAndARefusedTokenIsNotKept(t *testing.T) {
	f := startFake(t)
	longest := strings.Repeat("x", maxTokenBytes)
	folder := testserver.NewFolder(t, map[string]string{"token": "old"})
	client := newClient(t, f.address, Config{TokenFile: folder.Path("token")})
	rereadAt(client, testserver.Patience)
	folder.Write(t, "token", longest)
	for _, tokens := range [][]string{{"old", longest}, {"old", longest}, {longest}} {
		done := signEcho(t.Context(), client, 0)
		for _, token := range tokens {
			call := f.next(t, 1)
			if got := metadata.ValueFromIncomingContext(call.ctx, "authorization"); got[0] != "Bearer "+token {
				t.Fatalf("got %.20s; want %.20s", got[0], token)
			}
			call.fail(codes.Unauthenticated, ErrUnauthenticated)
		}
		expectError(t, receive(t, done), codes.Unauthenticated, ErrUnauthenticated)
	}
}

func TestRenewedCertificateAppliesOnceItsKeyMatches(t *testing.T) {
	server, ca := startSecure(t)
	ca.Issue(t, "me", "reader.example")
	ca.Issue(t, "next", "issuer.example")
	client := newClient(t, server.Address, Config{
		TLS: &TLS{CAFile: ca.Path("ca.crt"), CertFile: ca.Path("me.crt"), KeyFile: ca.Path("me.key")},
	})
	for _, extension := range []string{".crt", ".key"} {
		rereadAt(client, 0)
		expectError(t, signAndVerify(t.Context(), client, 0), codes.PermissionDenied, ErrPermissionDenied)
		check(t, os.Rename(ca.Path("next"+extension), ca.Path("me"+extension)))
	}
	eventually(t, "the new certificate is shown", func() bool { return signAndVerify(t.Context(), client, 0) == nil })
}

func TestRenewalThatNoServerWouldTakeLeavesTheLastCertificate(t *testing.T) {
	server, ca := startSecure(t)
	ca.Issue(t, "me", "issuer.example")
	client := newClient(t, server.Address, Config{
		TLS: &TLS{CAFile: ca.Path("ca.crt"), CertFile: ca.Path("me.crt"), KeyFile: ca.Path("me.key")},
	})
	for _, renewal := range []x509.Certificate{
		{NotBefore: time.Now().Add(10 * time.Minute)},
		{NotAfter: time.Now().Add(-time.Minute)},
		{SignatureAlgorithm: x509.ECDSAWithSHA1},
	} {
		ca.IssueLike(t, "me", renewal)
		rereadAt(client, 0)
		check(t, signAndVerify(t.Context(), client, 0))
	}
}

func TestRejectedHandshakeHasTheFilesReread(t *testing.T) {
	server, ca := startSecure(t)
	stranger := testserver.NewAuthority(t)
	client := newClient(t, server.Address, Config{TLS: &TLS{CAFile: stranger.Path("ca.crt")}, Token: goodToken})
	rereadAt(client, testserver.Patience)
	roots, err := os.ReadFile(ca.Path("ca.crt"))
	check(t, err)
	stranger.Write(t, "ca.crt", string(roots))
	check(t, signAndVerify(t.Context(), client, 0))
}

func TestCallInFlightOutlastsNewConnections(t *testing.T) {
	f := startFake(t)
	client := newClient(t, f.address, Config{})
	done := signEcho(t.Context(), client, 0)
	held := f.next(t, 1)
	check(t, client.keyring.reconnect(nil))
	later := signEcho(t.Context(), client, 1)
	f.next(t, 1).succeed()
	check(t, receive(t, later))
	held.succeed()
	check(t, receive(t, done))
}
