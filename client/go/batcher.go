package stampede

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"
)

// A batcher merges the single operations of one kind into batches. Callers spread over shards,
// so that no lock or channel is common to all.
type batcher struct {
	client   *Client
	method   string
	codec    rawCodec
	maxItems int // In a batch. Every shard has room for so many.
	shards   []shard
	// A *int for each processor: the shard that it used last, and so has in its cache.
	favourites sync.Pool
}

// A shard fills one batch at a time. The batch leaves as soon as the shard has no first attempt
// in flight, or else when it is full or MaxBatchDelay old.
type shard struct {
	batcher *batcher

	mu                   sync.Mutex // Also guards parts of the shard's batches.
	open                 *batch
	inFlight             int // Retries do not count, so their back-off holds up nobody.
	freeItems, freeBytes int

	_ [64]byte // Keeps the next shard off these cache lines.
}

func newBatcher(client *Client, method string, codec rawCodec) *batcher {
	pending := client.config.MaxPending
	maxItems := min(client.config.MaxBatchItems, pending)
	count := min(max(runtime.GOMAXPROCS(0)/2, 1), 16, pending/maxItems)
	b := &batcher{client: client, method: method, codec: codec, maxItems: maxItems, shards: make([]shard, count)}
	b.favourites.New = func() any { return new(rand.IntN(count)) }
	for i := range b.shards {
		b.shards[i] = shard{batcher: b, freeItems: (pending + i) / count, freeBytes: maxPendingBytes / count}
	}
	return b
}

// enqueue copies an encoded request into a batch. Callers wait for the ticket only after the
// functions that built the request have returned, since each garbage collection scans every
// waiting caller's frames.
func (b *batcher) enqueue(ctx context.Context, request []byte) (ticket, *Error) {
	if err := ctx.Err(); err != nil {
		return ticket{}, interrupted(err, nil)
	}
	deadline := deadlineOf(ctx)
	s := b.reserve(1, framedSize(request))
	if s == nil {
		return ticket{}, errQueueFull
	}
	place := s.add(request, deadline)
	s.mu.Unlock()
	return place, nil
}

// reserve takes room in some shard and returns it locked, or returns nil if none has room.
func (b *batcher) reserve(items, bytes int) *shard {
	favourite := b.favourites.Get().(*int)
	defer b.favourites.Put(favourite)
	// The first lap passes over busy shards: with thousands of runnable goroutines, a contended
	// mutex parks at once, and its waiters form a convoy.
	for i := range 2 * len(b.shards) {
		index := (*favourite + i) % len(b.shards)
		s := &b.shards[index]
		if i >= len(b.shards) {
			s.mu.Lock()
		} else if !s.mu.TryLock() {
			continue
		}
		if items <= s.freeItems && bytes <= s.freeBytes {
			s.freeItems -= items
			s.freeBytes -= bytes
			*favourite = index
			return s
		}
		s.mu.Unlock()
	}
	return nil
}

// add requires s.mu, and room from reserve.
func (s *shard) add(request []byte, deadline instant) ticket {
	if s.open != nil && !s.open.fits(request) {
		s.flush()
	}
	if s.open == nil {
		s.open = s.batcher.newBatch()
		s.open.shard = s
	}
	open := s.open
	place := open.add(request, deadline)
	if s.inFlight == 0 || len(open.items) == s.batcher.maxItems {
		s.flush()
	} else if open.timer == nil {
		open.timer = time.AfterFunc(s.batcher.client.config.MaxBatchDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.open == open {
				s.flush()
			}
		})
	}
	return place
}

// flush sends the open batch. It requires s.mu.
func (s *shard) flush() {
	full := s.open
	s.open = nil
	if full.timer != nil {
		full.timer.Stop()
	}
	s.launch(full)
}

// launch starts a batch's first attempt. It requires s.mu.
func (s *shard) launch(b *batch) {
	b.route = s.batcher.client.pool.NewRoute()
	s.inFlight++
	go b.run()
}

// landed notes the end of a first attempt. It requires s.mu.
func (s *shard) landed() {
	s.inFlight--
	if s.inFlight == 0 && s.open != nil {
		s.flush()
	}
}
