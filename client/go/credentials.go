package stampede

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	rereadInterval = time.Second
	maxTokenBytes  = 16 << 10
)

// An identity is what one call shows the server.
type identity struct {
	tls           *tls.Config // Nil for plaintext.
	authorization string      // The header, or empty.
}

func (i *identity) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if i.authorization == "" {
		return nil, nil
	}
	return map[string]string{"authorization": i.authorization}, nil
}

// RequireTransportSecurity is false because connect has already judged the transport.
func (*identity) RequireTransportSecurity() bool { return false }

// A keyring holds an identity that follows its files. While one is unusable, as in the middle of a
// renewal, what it last held serves. It is safe for concurrent use.
type keyring struct {
	tlsFiles  *TLS
	tokenFile string
	reconnect func(*tls.Config) error // Moves later calls to new connections. Set before any call.

	current atomic.Pointer[identity]
	due     atomic.Int64 // The instant of the next reread.

	mu        sync.Mutex // Held to replace current. Guards the rest.
	tlsDigest [sha256.Size]byte
	fromFile  string // The header that the token file last gave.
	previous  string // The one in use before that, until the server refuses it.
}

// newKeyring reads the files. Its errors never quote a token or a key.
func newKeyring(config Config) (*keyring, error) {
	k := &keyring{tokenFile: config.TokenFile}
	var first identity
	var err error
	switch {
	case config.Token != "" && config.TokenFile != "":
		err = errors.New("Config.Token and Config.TokenFile are both set")
	case config.Token != "":
		first.authorization, err = bearer(config.Token)
	case config.TokenFile != "":
		first.authorization, err = k.readToken(os.ReadFile)
	}
	if err == nil && config.TLS != nil {
		k.tlsFiles = new(*config.TLS)
		first.tls, k.tlsDigest, err = k.readTLS(os.ReadFile)
	}
	k.fromFile = first.authorization
	k.current.Store(&first)
	k.due.Store(int64(now() + rereadInterval))
	return k, err
}

// get returns the identity for a call. One caller a second rereads the files first.
func (k *keyring) get() *identity {
	due := k.due.Load()
	if present := now(); present >= instant(due) && k.due.CompareAndSwap(due, int64(present+rereadInterval)) {
		k.reread()
	}
	return k.current.Load()
}

func (k *keyring) reread() {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := *k.current.Load()
	if k.tokenFile != "" {
		if header, err := k.readToken(readRegularFile); err == nil && header != k.fromFile {
			k.previous, k.fromFile, next.authorization = next.authorization, header, header
		}
	}
	if k.tlsFiles != nil {
		config, digest, err := k.readTLS(readRegularFile)
		if err == nil && config != nil && isPresentable(config) && k.reconnect(config) == nil {
			next.tls, k.tlsDigest = config, digest
		}
	}
	k.current.Store(&next)
}

// replace looks for another identity than one that the server has refused, and reports whether
// there is one. Only the server can tell half a token from a whole one, so if the files have
// nothing newer, the previous token gets its turn again.
func (k *keyring) replace(refused *identity) bool {
	k.reread()
	k.mu.Lock()
	defer k.mu.Unlock()
	next := *k.current.Load()
	if next == *refused {
		if next.authorization == k.previous {
			k.previous = ""
		}
		next.authorization = cmp.Or(k.previous, k.fromFile)
		k.current.Store(&next)
	}
	return next != *refused
}

// readRegularFile refuses a pipe, which has given all that it had and might block.
func readRegularFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, os.ErrInvalid
	}
	return os.ReadFile(path)
}

func (k *keyring) readToken(read func(string) ([]byte, error)) (header string, err error) {
	contents, err := read(k.tokenFile)
	if failure := (*os.PathError)(nil); errors.As(err, &failure) {
		err = failure.Err // Without the path, which may be a token in the wrong field.
	}
	if err == nil {
		header, err = bearer(string(contents))
	}
	if err != nil {
		return "", fmt.Errorf("Config.TokenFile: %w", err)
	}
	return header, nil
}

func bearer(text string) (string, error) {
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if token == "" || len(token) > maxTokenBytes ||
		strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("a token must be one word of printable ASCII, of up to %d characters", maxTokenBytes)
	}
	return "Bearer " + token, nil
}

// readTLS returns the files' digest, and their configuration unless that digest is k.tlsDigest.
func (k *keyring) readTLS(read func(string) ([]byte, error)) (_ *tls.Config, digest [sha256.Size]byte, err error) {
	t := k.tlsFiles
	var contents [3][]byte
	hash := sha256.New()
	for i, path := range []string{t.CAFile, t.CertFile, t.KeyFile} {
		if path == "" {
			continue
		}
		if contents[i], err = read(path); err != nil {
			return nil, digest, fmt.Errorf("TLS.%s: %w", []string{"CAFile", "CertFile", "KeyFile"}[i], err)
		}
		defer clear(contents[i])
		hash.Write(contents[i])
	}
	if hash.Sum(digest[:0]); digest == k.tlsDigest {
		return nil, digest, nil
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(contents[0]) {
			return nil, digest, fmt.Errorf("TLS.CAFile: %s holds no certificate in PEM", t.CAFile)
		}
	}
	if t.CertFile != "" || t.KeyFile != "" {
		pair, err := tls.X509KeyPair(contents[1], contents[2])
		if err != nil {
			return nil, digest, fmt.Errorf("TLS.CertFile %q and TLS.KeyFile %q: %w", t.CertFile, t.KeyFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, digest, nil
}
