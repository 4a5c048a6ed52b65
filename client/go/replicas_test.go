package stampede

import (
	"context"
	"crypto"
	"crypto/rsa"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc/codes"

	"stampede.example/stampede/internal/testserver"
)

func TestStoppingAReplicaUnderLoadFailsNoCall(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGKILL": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			keys := standardKeys(t)
			doomed, survivor := testserver.Start(t, keys), testserver.Start(t, keys)
			client := newClient(t, doomed.Address+","+survivor.Address, Config{})

			var stop atomic.Bool
			var callers sync.WaitGroup
			defer callers.Wait()
			defer stop.Store(true)
			for caller := range 100 {
				callers.Go(func() {
					for n := caller; !stop.Load(); n += 100 {
						if err := signAndVerify(context.Background(), client, n); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			eventually(t, "both replicas work", func() bool { return min(doomed.Succeeded(t), survivor.Succeeded(t)) > 200 })
			doomed.Stop(signal)
			before := survivor.Succeeded(t)
			eventually(t, "the survivor carries on", func() bool { return t.Failed() || survivor.Succeeded(t) > before+500 })
		})
	}
}

func TestClientOutlastsARestartOfItsOnlyServer(t *testing.T) {
	keys := standardKeys(t)
	socket := "unix:" + testserver.NewFolder(t, nil).Path("s")
	server := testserver.Start(t, keys, "--listen", socket)
	client := newClient(t, socket, Config{})
	check(t, signAndVerify(t.Context(), client, 0))
	server.Stop(syscall.SIGKILL)
	done := make(chan error, 1)
	go func() { done <- signAndVerify(t.Context(), client, 1) }()
	testserver.Start(t, keys, "--listen", socket)
	check(t, receive(t, done))
}

func TestVersionThatOneReplicaLacksIsTriedOnAnother(t *testing.T) {
	lagging, current := standardKeys(t), standardKeys(t)
	current.Write(t, "jwt.v2.pem", testserver.KeyPEM(spareKey))
	current.Write(t, "jwt.yaml", "primary: 1")
	current.Write(t, "new.pem", testserver.KeyPEM(spareKey))
	first := testserver.Start(t, lagging)
	target := fmt.Sprintf("%s,%s,%s", first.Address, testserver.Start(t, lagging).Address, testserver.Start(t, current).Address)
	client := newClient(t, target, Config{KeyTTL: 1})

	digest := numbered(0).Digest
	rounds := 0
	eventually(t, "a lagging replica has been asked", func() bool {
		for name, version := range map[string]uint32{"jwt": 2, "new": 0} {
			signer, err := client.Signer(t.Context(), name, version)
			check(t, err)
			signature, err := signer.Sign(nil, digest, crypto.SHA256)
			check(t, err)
			check(t, rsa.VerifyPKCS1v15(publicKey(spareKey), crypto.SHA256, digest, signature))
		}
		rounds++
		return rounds >= 20 && first.Metric(t, "operations_total", `code="NOT_FOUND"`) > 0
	})
	request := numbered(0)
	request.Version = 3
	_, err := client.Sign(t.Context(), request)
	expectError(t, err, codes.NotFound, ErrVersionNotFound)
}

func TestDisabledVersionIsNotTriedOnALaggingReplica(t *testing.T) {
	current := standardKeys(t)
	current.Write(t, "jwt.yaml", "disabled: [1]")
	updated, lagging := testserver.Start(t, current), testserver.Start(t, standardKeys(t))
	client := newClient(t, "ipv4:"+updated.Address+","+lagging.Address, Config{})
	var err error
	eventually(t, "both replicas have answered", func() bool {
		err = signAndVerify(t.Context(), client, 0)
		return err != nil && lagging.Succeeded(t) > 0
	})
	expectError(t, err, codes.FailedPrecondition, ErrVersionDisabled)
}

func TestSoleAddressIsAskedOnEachConnection(t *testing.T) {
	f := startFake(t)
	client := newClient(t, f.address, Config{Connections: 3})
	done := signEcho(t.Context(), client, 0)
	for range 3 {
		f.next(t, 1).fail(codes.NotFound, ErrKeyNotFound)
	}
	expectError(t, receive(t, done), codes.NotFound, ErrKeyNotFound)
}

func TestCallsSpreadOverADNSName(t *testing.T) {
	keys := standardKeys(t)
	first := testserver.Start(t, keys)
	_, port, _ := net.SplitHostPort(first.Address)
	second := testserver.Start(t, keys, "--listen", "127.0.0.2:"+port)
	nameServer := startNameServer(t, [4]byte{127, 0, 0, 1}, [4]byte{127, 0, 0, 2})
	client := newClient(t, "dns://"+nameServer+"/signer.test.:"+port, Config{Insecure: true})
	eventually(t, "both replicas work", func() bool {
		check(t, signAndVerify(t.Context(), client, 0))
		return min(first.Succeeded(t), second.Succeeded(t)) >= 10
	})
}

// startNameServer gives every name the IPv4 addresses, and returns its own.
func startNameServer(t *testing.T, addresses ...[4]byte) string {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, peer, err := socket.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:size]) != nil {
				return
			}
			message.Response, message.Authoritative = true, true
			if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
				for _, address := range addresses {
					message.Answers = append(message.Answers, dnsmessage.Resource{
						Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
						Body:   &dnsmessage.AResource{A: address},
					})
				}
			}
			reply, _ := message.Pack()
			socket.WriteTo(reply, peer)
		}
	}()
	return socket.LocalAddr().String()
}
