package stampede

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// A handshake that this side or the server rejects will fail again, unlike one that an outage cut
// off. gRPC passes a connection's error on only as text, so a rejection is marked by these words.
const rejectionMark = "the handshake was rejected, since "

func rejection(cause string, err error) error {
	return fmt.Errorf("%s%s: %w", rejectionMark, cause, err)
}

// rejectionIn returns what a call's message says of a rejection, if it tells of one.
func rejectionIn(message string) (cause string, found bool) {
	_, cause, found = strings.Cut(message, rejectionMark)
	return strings.TrimSuffix(cause, `"`), found
}

// A handshaker gives gRPC its connections, and marks those that are rejected.
type handshaker struct {
	credentials.TransportCredentials // For the methods that a client has no use for.

	tls *tls.Config // Nil for plaintext.
}

func newHandshaker(config *tls.Config) *handshaker {
	if config == nil {
		return &handshaker{TransportCredentials: insecure.NewCredentials()}
	}
	return &handshaker{credentials.NewTLS(nil), config}
}

func (h *handshaker) Clone() credentials.TransportCredentials { return h }

func (h *handshaker) ClientHandshake(ctx context.Context, authority string,
	raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if h.tls == nil {
		_, info, err := h.TransportCredentials.ClientHandshake(ctx, authority, raw)
		return &newConnection{Conn: raw, explain: func(err error) error {
			if speaksTLS(ctx, raw.RemoteAddr()) {
				return rejection("the server needs TLS (see Config.TLS)", err)
			}
			return err
		}}, info, err
	}

	config := h.tls.Clone()
	var shown atomic.Bool
	// Chooses as crypto/tls does, and notes the choice.
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		own := config.Certificates
		if len(own) == 0 || request.SupportsCertificate(&own[0]) != nil {
			return new(tls.Certificate), nil
		}
		shown.Store(true)
		return &own[0], nil
	}
	explain := func(err error) error { return explainTLS(err, shown.Load()) }
	secured, info, err := credentials.NewTLS(config).ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, explain(err)
	}
	// In TLS 1.3 a client finishes its handshake before the server has judged its certificate.
	return &newConnection{Conn: secured, explain: explain}, info, nil
}

func explainTLS(err error, certificateShown bool) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	failure, fromNetwork := errors.AsType[*net.OpError](err)
	switch {
	case unverified:
		return rejection("the server's certificate is not trusted (see TLS.CAFile and TLS.ServerName)", err)
	case notTLS:
		return rejection("the server does not speak TLS", err)
	case certificateShown && (errors.Is(err, io.EOF) || fromNetwork && !failure.Timeout()):
		return rejection("the server does not trust the certificate in TLS.CertFile", err)
	case fromNetwork && failure.Op == "remote error":
		return rejection("the server sent a TLS alert", err)
	}
	return err
}

// speaksTLS tells a server that hangs up on plaintext from a proxy that has no server behind it.
// It sends nothing but a handshake, so it need not know who answers.
func speaksTLS(ctx context.Context, address net.Addr) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}}}
	probe, err := dialer.DialContext(ctx, address.Network(), address.String())
	if err == nil {
		probe.Close()
	}
	return err == nil
}

// A newConnection explains the errors that come before the server's first byte.
type newConnection struct {
	net.Conn
	explain func(error) error
	heard   atomic.Bool
}

func (c *newConnection) Read(buffer []byte) (int, error) {
	size, err := c.Conn.Read(buffer)
	if size > 0 && !c.heard.Load() {
		c.heard.Store(true)
	}
	return size, c.explained(err)
}

func (c *newConnection) Write(data []byte) (int, error) {
	size, err := c.Conn.Write(data)
	return size, c.explained(err)
}

func (c *newConnection) explained(err error) error {
	if err == nil || c.heard.Load() || errors.Is(err, net.ErrClosed) {
		return err
	}
	return c.explain(err)
}
