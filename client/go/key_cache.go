package stampede

import (
	"context"
	"sync"

	"stampede.example/stampede/signerpb"
)

// Key returns a key's public half, at most Config.KeyTTL old. It needs the right to `get` the key.
func (c *Client) Key(ctx context.Context, name string) (*Key, error) {
	key, err := c.findKey(ctx, keyQuery{name: name, anyVersion: true})
	if err != nil {
		return nil, err
	}
	return key, nil
}

// keyCache holds only keys that exist, so the server bounds its size.
type keyCache struct {
	entries sync.Map // From a name to a *cachedKey.
	fetches sync.Map // From a keyQuery to the *keyFetch in flight.
}

type cachedKey struct {
	key     *Key
	fetched instant
	recheck recheck
}

// load returns an entry of any age, or nil.
func (k *keyCache) load(name string) *cachedKey {
	entry, _ := k.entries.Load(name)
	cached, _ := entry.(*cachedKey)
	return cached
}

// A keyQuery says which replicas' view of a key will do.
type keyQuery struct {
	name       string
	anyVersion bool
	version    uint32 // Must be enabled. 0 is the primary.
	staleKID   string // Must not be that version's.
	signs      bool   // That version must not be retired.
}

func (q keyQuery) accepts(key *Key) bool {
	version := key.Version(q.version)
	return q.anyVersion || version != nil && version.Enabled && version.KID != q.staleKID &&
		!(q.signs && version.Retired)
}

// A keyFetch serves all who ask the same while it runs. It outlives any that leave.
type keyFetch struct {
	done chan struct{}
	key  *Key
	err  *Error

	mu          sync.Mutex
	lastFailure *Error
}

// findKey returns a view that the query accepts or, if no replica has one, the last that it saw.
func (c *Client) findKey(ctx context.Context, query keyQuery) (*Key, *Error) {
	if err := checkKeyName(query.name); err != nil {
		return nil, err
	}
	for {
		cached := c.keys.load(query.name)
		if cached != nil && now()-cached.fetched < c.config.KeyTTL && query.accepts(cached.key) {
			return cached.key, nil
		}
		fetch := c.joinFetch(query)
		if !waitFor(ctx, fetch.done) {
			fetch.mu.Lock()
			defer fetch.mu.Unlock()
			return nil, interrupted(ctx.Err(), fetch.lastFailure)
		}
		// A fetch lasts for Config.Timeout, which a caller's own deadline may outlast.
		if _, patient := ctx.Deadline(); !patient || fetch.err == nil || !fetch.err.Is(context.DeadlineExceeded) {
			return fetch.key, fetch.err
		}
	}
}

func (c *Client) joinFetch(query keyQuery) *keyFetch {
	entry, joined := c.keys.fetches.LoadOrStore(query, &keyFetch{done: make(chan struct{})})
	fetch := entry.(*keyFetch)
	if !joined {
		go func() {
			fetch.key, fetch.err = c.fetchKey(query, fetch)
			if fetch.err == nil {
				c.keys.entries.Store(query.name, &cachedKey{key: fetch.key, fetched: now()})
			} else if fetch.err.lacksVersion() {
				c.keys.entries.Delete(query.name)
			}
			c.keys.fetches.Delete(query)
			close(fetch.done)
		}()
	}
	return fetch
}

func (c *Client) fetchKey(query keyQuery, fetch *keyFetch) (*Key, *Error) {
	ctx, cancel := context.WithTimeout(c.lifetime, c.config.Timeout)
	defer cancel()
	request := &signerpb.GetKeyRequest{Key: query.name}
	var seen *Key
	var notFound *Error
	for route, failures := c.pool.NewRoute(), 0; ; {
		var reply signerpb.GetKeyResponse
		switch err := c.invoke(ctx, &route, signerpb.SignerService_GetKey_FullMethodName, request, &reply); {
		case err == nil:
			if seen, err = parseKey(reply.Key); err != nil || query.accepts(seen) {
				return seen, err
			}
			route = route.Elsewhere()
		case err == errNoOtherReplica && seen != nil:
			return seen, nil
		case err == errNoOtherReplica:
			return nil, notFound
		case err.lacksVersion():
			notFound, route = err, route.Elsewhere()
		case err == errClosed || !err.isTransient():
			return nil, err
		case ctx.Err() != nil:
			return nil, interrupted(ctx.Err(), fetch.lastFailure)
		default:
			fetch.mu.Lock()
			fetch.lastFailure = moreTelling(fetch.lastFailure, err)
			fetch.mu.Unlock()
			failures++
			pause := backoff(failures)
			if err.outlasts(deadlineOf(ctx), pause) {
				return nil, err
			}
			sleep(ctx, err.retryAfter+pause)
			route = route.AfterFailure()
		}
	}
}
