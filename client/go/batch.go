package stampede

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/mem"

	"stampede.example/stampede/internal/replicas"
)

// An instant is a monotonic time, in a third of a time.Time's space.
type instant = time.Duration

var origin = time.Now()

func now() instant { return time.Since(origin) }

// noDeadline stands for Config.Timeout, which the batch enforces with one timer for all its items.
const noDeadline instant = 0

func deadlineOf(ctx context.Context) instant {
	if deadline, ok := ctx.Deadline(); ok {
		return max(deadline.Sub(origin), 1)
	}
	return noDeadline
}

// A batch is one attempt at one call. Items that need another move to a new batch, so that the
// rest need not wait for them.
type batch struct {
	shard    *shard
	request  []byte  // The encoded call.
	timeout  instant // The deadline of the items that have noDeadline.
	timer    *time.Timer
	route    replicas.Route
	isRetry  bool
	failures int           // Transient ones so far.
	delay    time.Duration // The back-off before this attempt.

	// Guarded by shard.mu.
	items   []item
	waiting int                // Items that are not abandoned.
	cancel  context.CancelFunc // Set once the batch runs.

	outcomes      []outcome // One for each item. Set under shard.mu, and constant once done is closed.
	done          chan struct{}
	spareOutcomes []outcome

	reply    mem.Buffer   // The outcomes point into it.
	unread   atomic.Int32 // Outputs that their callers have yet to copy or abandon.
	flawless bool         // Every item has an output, so nobody needs the batch after the last.
}

// leftovers are the slices of a batch that is over, for the next to grow in.
type leftovers struct {
	request  []byte
	items    []item
	outcomes []outcome
}

// The bound on pending bytes counts lengths, so a small batch must not inherit a huge buffer.
const maxLeftoverBytes = 256 << 10

var leftoverPool = sync.Pool{New: func() any { return new(leftovers) }}

type item struct {
	start, end  int32 // Its part of the batch's request.
	deadline    instant
	lastFailure *Error
	abandoned   bool
}

// An outcome is an output, an error, or the item's place in a retry.
type outcome struct {
	bytes   []byte
	version uint32
	err     *Error
	retry   ticket
}

// A ticket is an item's place in a batch.
type ticket struct {
	batch *batch
	index int
}

func (b *batcher) newBatch() *batch {
	spare := leftoverPool.Get().(*leftovers)
	return &batch{
		request:       spare.request[:0],
		items:         spare.items[:0],
		spareOutcomes: spare.outcomes[:0],
		timeout:       now() + min(b.client.config.Timeout, 100*365*24*time.Hour), // The sum cannot overflow.
		done:          make(chan struct{}),
	}
}

func (b *batch) fits(request []byte) bool {
	return len(b.request)+framedSize(request) <= maxRequestBytes
}

func (b *batch) add(request []byte, deadline instant) ticket {
	start := len(b.request)
	b.request = appendBytes(b.request, 1, request)
	return b.place(start, item{deadline: deadline})
}

// place records the item that was just appended to the request, at start.
func (b *batch) place(start int, added item) ticket {
	added.start, added.end = int32(start), int32(len(b.request))
	b.items = append(b.items, added)
	b.waiting++
	return ticket{b, len(b.items) - 1}
}

// wait follows the item through its retries, until it has a result or ctx ends. Call it once.
func (t ticket) wait(ctx context.Context) (Output, error) {
	for {
		if !waitFor(ctx, t.batch.done) {
			return Output{}, interrupted(ctx.Err(), t.abandon())
		}
		result := &t.batch.outcomes[t.index]
		switch {
		case result.retry.batch != nil:
			t = result.retry
		case result.err != nil:
			return Output{}, result.err
		default:
			return t.batch.take(result), nil
		}
	}
}

// take moves an output out of the reply.
func (b *batch) take(result *outcome) Output {
	output := Output{make([]byte, len(result.bytes)), result.version}
	copy(output.Bytes, result.bytes)
	b.release()
	return output
}

// release gives up one output, and after the last frees the reply and recycles the batch's memory.
func (b *batch) release() {
	if b.unread.Add(-1) == 0 {
		b.shard.batcher.codec.free(b.reply)
		if b.flawless && cap(b.request) <= maxLeftoverBytes {
			clear(b.outcomes)
			leftoverPool.Put(&leftovers{b.request, b.items, b.outcomes})
		}
	}
}

// waitFor reports whether done was closed before ctx ended. If both have happened, done wins.
func waitFor(ctx context.Context, done <-chan struct{}) bool {
	if ctx.Done() == nil {
		<-done
		return true
	}
	select {
	case <-done:
		return true
	default:
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// abandon keeps the item out of later attempts, and cancels a call that nobody waits for. It
// returns the item's last failure, if any.
func (t ticket) abandon() *Error {
	s := t.batch.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	for t.batch.outcomes != nil && t.batch.outcomes[t.index].retry.batch != nil {
		t = t.batch.outcomes[t.index].retry
	}
	t.batch.items[t.index].abandoned = true
	t.batch.waiting--
	if t.batch.waiting == 0 && t.batch.cancel != nil {
		t.batch.cancel()
	}
	failure := t.batch.items[t.index].lastFailure
	if t.batch.outcomes != nil && t.batch.outcomes[t.index].err == nil {
		t.batch.release()
	}
	return failure
}
