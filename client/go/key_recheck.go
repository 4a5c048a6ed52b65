package stampede

import (
	"context"
	"sync"
	"time"

	"stampede.example/stampede/signerpb"
)

// recheckInterval is the least time between a key's rechecks, and the longest that one takes.
const recheckInterval = time.Second

// A recheck is the latest look for a rotation that a cached key has missed. It is one call with
// no retry, since anyone who can send a bad signature can cause it.
type recheck struct {
	mu      sync.Mutex
	started instant
	done    chan struct{} // Nil before the first.
}

// newerKey returns a later view than stale, or nil if none is to be had now.
func (c *Client) newerKey(ctx context.Context, stale *Key) *Key {
	cached := c.keys.load(stale.Name)
	if cached != nil && cached.key == stale {
		if done := c.joinRecheck(cached); done != nil {
			waitFor(ctx, done)
		}
		cached = c.keys.load(stale.Name)
	}
	if cached == nil || cached.key == stale {
		return nil
	}
	return cached.key
}

// joinRecheck starts a recheck if one is due, and returns the latest's channel.
func (c *Client) joinRecheck(cached *cachedKey) <-chan struct{} {
	r := &cached.recheck
	r.mu.Lock()
	defer r.mu.Unlock()
	if now()-max(cached.fetched, r.started) > recheckInterval {
		r.started, r.done = now(), make(chan struct{})
		go c.refresh(cached, r.done)
	}
	return r.done
}

// refresh replaces cached, or leaves it if the call fails.
func (c *Client) refresh(cached *cachedKey, done chan<- struct{}) {
	defer close(done)
	ctx, cancel := context.WithTimeout(c.lifetime, min(recheckInterval, c.config.Timeout))
	defer cancel()
	route, request := c.pool.NewRoute(), &signerpb.GetKeyRequest{Key: cached.key.Name}
	var reply signerpb.GetKeyResponse
	if c.invoke(ctx, &route, signerpb.SignerService_GetKey_FullMethodName, request, &reply) != nil {
		return
	}
	if key, err := parseKey(reply.Key); err == nil {
		c.keys.entries.CompareAndSwap(request.Key, cached, &cachedKey{key: key, fetched: now()})
	}
}
