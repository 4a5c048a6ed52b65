package stampede

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"time"
)

// Config sets up a [Client]. The zero value suits a server on loopback or a Unix socket.
type Config struct {
	// TLS turns TLS on. Without it, only loopback and Unix sockets are allowed.
	TLS *TLS
	// Insecure allows plaintext, a token included, to any address. It never weakens TLS.
	Insecure bool
	// Token is a bearer token. TokenFile names a file that holds one, and is followed as TLS's are.
	Token, TokenFile string

	// Timeout bounds an operation, with its retries, if its context has no deadline. Default: 30 s.
	Timeout time.Duration
	// KeyTTL is how long a key's public half and its primary are cached. Default: 10 s.
	KeyTTL time.Duration

	// Connections is their number to each replica. Default: GOMAXPROCS/2, from 2 to 8.
	Connections int
	// MaxBatchItems is the most items in a call, up to 4,096. Default: 1,024.
	MaxBatchItems int
	// MaxBatchDelay is the longest that an operation waits for others, which it does only behind a
	// call in flight. Default: 1 ms.
	MaxBatchDelay time.Duration
	// MaxPending bounds the unfinished items of each kind of operation, which may also hold at most
	// 256 MiB of requests. More fail at once with [ErrClientQueueFull]. Default: 262,144.
	MaxPending int
}

// TLS names the PEM files of a connection. They are reread each second and on a refusal, and calls
// move to new connections when they change. While they are unusable, the last good ones serve.
type TLS struct {
	// CAFile holds the roots of the server's certificate. Default: the system's.
	CAFile string
	// CertFile and KeyFile hold this caller's certificate and its key, for mutual TLS.
	CertFile, KeyFile string
	// ServerName must be in the server's certificate. Default: the address's host, or "localhost"
	// for a Unix socket.
	ServerName string
}

// The limits of the API.
const (
	maxCallItems    = 4096
	maxRequestBytes = 4 << 20
	maxReplyBytes   = 4 << 20
	maxLabelBytes   = 64 << 10
	maxNameBytes    = 128
	maxModulusBytes = 8192 / 8
	minPaddingBytes = 11 // Of PKCS#1 v1.5.
)

// The longest result, with its version, tags and lengths. Budgeting this for every item keeps a
// reply within its limit without knowing the keys.
const maxResultBytes = maxModulusBytes + 12

const maxPendingBytes = 256 << 20

func (c Config) withDefaults() (Config, error) {
	if min(c.Timeout, c.KeyTTL, c.MaxBatchDelay) < 0 || min(c.Connections, c.MaxBatchItems, c.MaxPending) < 0 {
		return c, errors.New("no time or count in Config may be negative")
	}
	if c.MaxBatchItems > maxCallItems {
		return c, fmt.Errorf("Config.MaxBatchItems is %d; the limit is %d", c.MaxBatchItems, maxCallItems)
	}
	c.Timeout = cmp.Or(c.Timeout, 30*time.Second)
	c.KeyTTL = cmp.Or(c.KeyTTL, 10*time.Second)
	c.Connections = cmp.Or(c.Connections, min(max(runtime.GOMAXPROCS(0)/2, 2), 8))
	c.MaxBatchItems = min(cmp.Or(c.MaxBatchItems, 1024), maxReplyBytes/maxResultBytes)
	c.MaxBatchDelay = cmp.Or(c.MaxBatchDelay, time.Millisecond)
	c.MaxPending = cmp.Or(c.MaxPending, 1<<18)
	return c, nil
}
