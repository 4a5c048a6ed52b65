// Package stampede is the client of Stampede, a service that signs and decrypts with RSA keys.
//
// A process needs one [Client], shared by all its goroutines. It merges their concurrent
// operations into batch calls, spreads those over the replicas and retries them. Each operation
// keeps its own deadline, cancellation and error, which is always an [*Error]. No method keeps
// or changes its arguments' bytes.
//
// [Client.Verify] and [Client.Encrypt] run in the process, on cached public keys.
package stampede

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"stampede.example/stampede/internal/replicas"
	"stampede.example/stampede/signerpb"
)

// A Client is safe for concurrent use.
type Client struct {
	config   Config
	keyring  *keyring
	pool     *replicas.Pool
	lifetime context.Context // Ends at Close.
	end      context.CancelFunc

	signs, decrypts, blindSigns *batcher
	keys                        keyCache
}

// New returns a client without waiting for its connections. The target is one of:
//
//	HOST:PORT             every address that HOST resolves to
//	HOST:PORT,HOST:PORT   a list of replicas
//	unix:PATH             a Unix socket
func New(target string, config Config) (*Client, error) {
	client, err := connect(target, config)
	if err != nil {
		return nil, fmt.Errorf("stampede: %w", err)
	}
	return client, nil
}

func connect(target string, config Config) (*Client, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	parsed, err := replicas.ParseTarget(target)
	if err != nil {
		return nil, err
	}
	var options []grpc.DialOption
	if config.TLS == nil && !parsed.Local && !config.Insecure {
		return nil, errors.New("the server is not on loopback or a Unix socket, so it needs " +
			"Config.TLS; Config.Insecure sends everything in the clear, a token too")
	} else if config.TLS != nil && config.TLS.ServerName != "" {
		options = append(options, grpc.WithAuthority(config.TLS.ServerName))
	}
	keyring, err := newKeyring(config)
	if err != nil {
		return nil, err
	}
	pool := replicas.NewPool(parsed, config.Connections, options...)
	keyring.reconnect = func(secure *tls.Config) error { return pool.Connect(newHandshaker(secure)) }
	if err := keyring.reconnect(keyring.current.Load().tls); err != nil {
		return nil, err
	}
	c := &Client{config: config, keyring: keyring, pool: pool}
	c.lifetime, c.end = context.WithCancel(context.Background())
	c.signs = newBatcher(c, signerpb.SignerService_BatchSign_FullMethodName, rawCodec{})
	c.decrypts = newBatcher(c, signerpb.SignerService_BatchDecrypt_FullMethodName, rawCodec{secret: true})
	c.blindSigns = newBatcher(c, signerpb.SignerService_BatchBlindSign_FullMethodName, rawCodec{})
	return c, nil
}

// Close ends the connections. Unfinished and later operations fail with [ErrClientClosed].
// The error is always nil.
func (c *Client) Close() error {
	c.end()
	c.pool.Close()
	return nil
}

// An Output is what an operation made.
type Output struct {
	// Bytes is the signature, the plaintext, the ciphertext or the blind signature.
	Bytes []byte
	// Version is the version of the key that made it.
	Version uint32
}

// A Result is the outcome of one request among many.
type Result struct {
	Output
	Err error
}

// Sign makes one signature.
func (c *Client) Sign(ctx context.Context, request SignRequest) (Output, error) {
	place, err := c.enqueueSign(ctx, request)
	if err != nil {
		return Output{}, err
	}
	return place.wait(ctx)
}

func (c *Client) enqueueSign(ctx context.Context, request SignRequest) (ticket, *Error) {
	var scratch [256]byte
	encoded, err := request.appendTo(scratch[:0])
	if err != nil {
		return ticket{}, err
	}
	return c.signs.enqueue(ctx, encoded)
}

// Decrypt decrypts one ciphertext. The client wipes its other copies of the plaintext, so the
// caller need only clear the one that it gets.
func (c *Client) Decrypt(ctx context.Context, request DecryptRequest) (Output, error) {
	place, err := c.enqueueDecrypt(ctx, request)
	if err != nil {
		return Output{}, err
	}
	return place.wait(ctx)
}

func (c *Client) enqueueDecrypt(ctx context.Context, request DecryptRequest) (ticket, *Error) {
	var scratch [640]byte
	encoded, err := request.appendTo(scratch[:0])
	if err != nil {
		return ticket{}, err
	}
	return c.decrypts.enqueue(ctx, encoded)
}

// BlindSign does the signer's step of RFC 9474 on one blinded message.
func (c *Client) BlindSign(ctx context.Context, request BlindSignRequest) (Output, error) {
	place, err := c.enqueueBlindSign(ctx, request)
	if err != nil {
		return Output{}, err
	}
	return place.wait(ctx)
}

func (c *Client) enqueueBlindSign(ctx context.Context, request BlindSignRequest) (ticket, *Error) {
	var scratch [640]byte
	encoded, err := request.appendTo(scratch[:0])
	if err != nil {
		return ticket{}, err
	}
	return c.blindSigns.enqueue(ctx, encoded)
}

// SignMany returns a result for each request, in order. Any number may be given. They may go to
// several replicas, so during a rotation those for the primary may get different versions.
func (c *Client) SignMany(ctx context.Context, requests []SignRequest) []Result {
	return many(ctx, c.signs, requests, (*SignRequest).appendTo)
}

// DecryptMany is to Decrypt as SignMany is to Sign.
func (c *Client) DecryptMany(ctx context.Context, requests []DecryptRequest) []Result {
	return many(ctx, c.decrypts, requests, (*DecryptRequest).appendTo)
}

// BlindSignMany is to BlindSign as SignMany is to Sign.
func (c *Client) BlindSignMany(ctx context.Context, requests []BlindSignRequest) []Result {
	return many(ctx, c.blindSigns, requests, (*BlindSignRequest).appendTo)
}

// bounded gives Config.Timeout to a context that has no deadline.
func (c *Client) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, c.config.Timeout)
}

// errNoOtherReplica is invoke's answer when the route rules out every replica. Callers never see it.
var errNoOtherReplica = &Error{Message: replicas.ErrExhausted.Error()}

// invoke makes one attempt at a call, and a second if its identity is refused and there is another.
func (c *Client) invoke(ctx context.Context, route *replicas.Route, method string, request, reply any,
	options ...grpc.CallOption) *Error {
	for first := true; ; first = false {
		shown := c.keyring.get()
		err := c.send(ctx, route, method, request, reply, append(options, grpc.PerRPCCredentials(shown)))
		if err == nil || err.Code != codes.Unauthenticated || !c.keyring.replace(shown) || !first {
			return err
		}
	}
}

func (c *Client) send(ctx context.Context, route *replicas.Route, method string, request, reply any,
	options []grpc.CallOption) *Error {
	var trailer metadata.MD
	err := c.pool.Invoke(ctx, route, method, request, reply, append(options, grpc.Trailer(&trailer))...)
	switch {
	case err == nil:
		return nil
	case c.lifetime.Err() != nil:
		return errClosed
	case errors.Is(err, replicas.ErrExhausted):
		return errNoOtherReplica
	}
	failure := callError(err, trailer)
	if cause, rejected := rejectionIn(failure.Message); !rejected {
		route.Rejections = 0
	} else if route.Rejections++; route.Rejections == maxRejections {
		return newError(codes.Unavailable, ErrHandshakeFailed, "%s", cause)
	} else {
		c.keyring.reread() // A renewal may mend it.
	}
	if failure.isReset() && ctx.Err() == nil {
		return newError(codes.Unavailable, ErrCallReset,
			"a proxy or a stopping server cut the call off with %v: %s", failure.Code, failure.Message)
	}
	return failure
}
