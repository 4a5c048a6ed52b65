package stampede

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"stampede.example/stampede/internal/testserver"
)

const goodToken = "token-of-the-pipeline"

// startSecure lets goodToken and a certificate for issuer.example sign, and one for reader.example
// only get.
func startSecure(t *testing.T, flags ...string) (*testserver.Server, *testserver.Authority) {
	ca := testserver.NewAuthority(t)
	ca.Issue(t, "server", "signer.example")
	ca.Write(t, "access.yaml", fmt.Sprintf(`rules:
  - {identity: issuer.example, keys: [jwt], operations: [sign]}
  - {identity: reader.example, keys: [jwt], operations: [get]}
  - {identity: pipeline, token_sha256: "%x", keys: [jwt], operations: [sign]}
`, sha256.Sum256([]byte(goodToken))))
	return testserver.Start(t, standardKeys(t), append(flags,
		"--tls-cert", ca.Path("server.crt"), "--tls-key", ca.Path("server.key"),
		"--tls-client-ca", ca.Path("ca.crt"), "--access", ca.Path("access.yaml"))...), ca
}

func TestTokenIdentifies(t *testing.T) {
	server, ca := startSecure(t)
	secure := &TLS{CAFile: ca.Path("ca.crt")}
	list := server.Address + "," + server.Address
	check(t, signAndVerify(t.Context(), newClient(t, list, Config{TLS: secure, Token: goodToken}), 0))
}

func TestServerNameMayDifferFromTheAddress(t *testing.T) {
	server, ca := startSecure(t)
	secure := &TLS{CAFile: ca.Path("ca.crt"), ServerName: "signer.example"}
	check(t, signAndVerify(t.Context(), newClient(t, server.Address, Config{TLS: secure, Token: goodToken}), 0))
}

func TestPlaintextBeyondLoopbackMustBeAskedFor(t *testing.T) {
	server := testserver.Start(t, standardKeys(t))
	// This reaches the same server, by an address that is not loopback's.
	target := strings.Replace(server.Address, "127.0.0.1", "0.0.0.0", 1)
	if _, err := New(target, Config{}); err == nil || !strings.Contains(err.Error(), "Config.TLS") {
		t.Errorf("got %v", err)
	}
	check(t, signAndVerify(t.Context(), newClient(t, target, Config{Insecure: true}), 0))
}

func TestBadConfigIsRefusedWithoutShowingSecrets(t *testing.T) {
	folder := testserver.NewFolder(t, map[string]string{"junk": "hidden words"})
	for want, config := range map[string]Config{
		"negative":        {Timeout: -1},
		"MaxBatchItems":   {MaxBatchItems: maxCallItems + 1},
		"printable ASCII": {Token: "hidden\nwords"},
		"one word":        {TokenFile: folder.Path("junk")},
		"up to 16384":     {Token: "hidden" + strings.Repeat("x", maxTokenBytes)},
		"both set":        {Token: "hidden", TokenFile: folder.Path("junk")},
		"TokenFile":       {TokenFile: "hidden"},
		"CAFile":          {TLS: &TLS{CAFile: folder.Path("junk")}},
		"KeyFile":         {TLS: &TLS{CertFile: folder.Path("junk"), KeyFile: folder.Path("junk")}},
	} {
		_, err := New("unix:"+folder.Path("socket"), config)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("got %v; want an error about %q", err, want)
		}
	}
}
