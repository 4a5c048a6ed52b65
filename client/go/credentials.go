package stampede

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"

	"stampede.example/stampede/internal/replicas"
)

func securityOptions(target replicas.Target, config Config) ([]grpc.DialOption, error) {
	transport, err := newHandshaker(config)
	if err != nil {
		return nil, err
	}
	var options []grpc.DialOption
	if config.TLS != nil {
		if name := config.TLS.ServerName; name != "" {
			options = append(options, grpc.WithAuthority(name))
		}
	} else if !target.Local && !config.Insecure {
		return nil, errors.New("the server is not on loopback or a Unix socket, so it needs " +
			"Config.TLS; Config.Insecure sends everything in the clear, a token too")
	}
	if config.Token != "" || config.TokenFile != "" {
		current, err := newReloader(time.Second, config.loadToken)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.WithPerRPCCredentials(bearerToken{current}))
	}
	return append(options, grpc.WithTransportCredentials(transport)), nil
}

// A reloader holds the last value that loaded without an error.
type reloader[T any] struct {
	interval time.Duration
	load     func() (T, error)

	mu     sync.Mutex
	value  T
	loaded time.Time
}

func newReloader[T any](interval time.Duration, load func() (T, error)) (*reloader[T], error) {
	value, err := load()
	return &reloader[T]{interval: interval, load: load, value: value, loaded: time.Now()}, err
}

func (r *reloader[T]) get() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.loaded) >= r.interval {
		if value, err := r.load(); err == nil {
			r.value = value
		}
		r.loaded = time.Now()
	}
	return r.value
}

func (t TLS) load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		roots, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("TLS.CAFile: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("TLS.CAFile: %s holds no certificate in PEM", t.CAFile)
		}
	}
	if t.CertFile != "" || t.KeyFile != "" {
		identity, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("TLS.CertFile %q and TLS.KeyFile %q: %w", t.CertFile, t.KeyFile, err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	return config, nil
}

// loadToken returns the metadata of a call. Its errors never quote the token.
func (c Config) loadToken() (map[string]string, error) {
	token := c.Token
	if c.TokenFile != "" {
		if token != "" {
			return nil, errors.New("Config.Token and Config.TokenFile are both set")
		}
		contents, err := os.ReadFile(c.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("Config.TokenFile: %w", err)
		}
		token = string(contents)
	}
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("a token must be one word of printable ASCII")
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

type bearerToken struct{ current *reloader[map[string]string] }

func (b bearerToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b.current.get(), nil
}

// RequireTransportSecurity is false because securityOptions has already judged the transport.
func (bearerToken) RequireTransportSecurity() bool { return false }
