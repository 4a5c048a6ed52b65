package stampede

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/internal/testserver"
)

// A call that was retried until its deadline would have DeadlineExceeded as its code.
func TestRejectedHandshakeEndsTheCallWithItsCause(t *testing.T) {
	t.Parallel()
	server, ca := startSecure(t)
	plain := testserver.Start(t, standardKeys(t))
	stranger := testserver.NewAuthority(t)
	stranger.Issue(t, "me", "issuer.example")
	root := ca.Path("ca.crt")
	for cause, setup := range map[string]struct {
		address string
		tls     *TLS
	}{
		"unknown authority":  {server.Address, &TLS{CAFile: stranger.Path("ca.crt")}},
		"not other.example":  {server.Address, &TLS{CAFile: root, ServerName: "other.example"}},
		"TLS.CertFile":       {server.Address, &TLS{CAFile: root, CertFile: stranger.Path("me.crt"), KeyFile: stranger.Path("me.key")}},
		"needs TLS":          {server.Address, nil},
		"does not speak TLS": {plain.Address, &TLS{CAFile: root}},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			client := newClient(t, setup.address, Config{TLS: setup.tls, Insecure: true})
			_, keyErr := client.Key(t.Context(), "jwt")
			for _, err := range []error{keyErr, signAndVerify(t.Context(), client, 0)} {
				expectError(t, err, codes.Unavailable, ErrHandshakeFailed)
				if err != nil && !strings.Contains(err.Error(), cause) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestOneUntrustedReplicaFailsNoCall(t *testing.T) {
	trusted, ca := startSecure(t)
	untrusted, _ := startSecure(t)
	client := newClient(t, untrusted.Address+","+trusted.Address,
		Config{TLS: &TLS{CAFile: ca.Path("ca.crt")}, Token: goodToken})
	for n := range 20 {
		check(t, signAndVerify(t.Context(), client, n))
	}
}

func TestProxyWithNoServerIsWaitedFor(t *testing.T) {
	t.Parallel()
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer proxy.Close()
	go func() {
		for connection, err := proxy.Accept(); err == nil; connection, err = proxy.Accept() {
			connection.Close()
		}
	}()
	config := Config{Timeout: 2 * time.Second}
	plain := signEcho(t.Context(), newClient(t, proxy.Addr().String(), config), 0)
	config.TLS = &TLS{}
	secure := signEcho(t.Context(), newClient(t, proxy.Addr().String(), config), 0)
	expectError(t, receive(t, plain), codes.DeadlineExceeded, context.DeadlineExceeded)
	expectError(t, receive(t, secure), codes.DeadlineExceeded, context.DeadlineExceeded)
}
