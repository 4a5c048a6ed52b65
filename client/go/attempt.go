package stampede

import (
	"context"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// run makes the batch's attempt, and gives every item an outcome.
func (b *batch) run() {
	client := b.shard.batcher.client
	ctx, cancel := context.WithCancel(client.lifetime)
	defer cancel()
	outcomes := append(b.spareOutcomes, make([]outcome, len(b.items))...)

	sent, deadline := b.start(cancel, outcomes)
	if b.delay > 0 && len(sent) > 0 {
		sleep(ctx, min(b.delay, deadline-now()))
		sent, deadline = b.start(cancel, outcomes)
	}
	if len(sent) > 0 {
		ctx, cancel := context.WithDeadline(ctx, origin.Add(deadline))
		defer cancel()
		if err := b.call(ctx, sent, outcomes); err != nil {
			for _, i := range sent {
				outcomes[i] = outcome{err: err}
			}
		}
	}
	b.finish(sent, outcomes)
}

// start fails the items that are abandoned or expired, and returns the others' indexes with the
// call's deadline. That is their latest, since callers watch their own, but no later than the
// timeout if any depends on it.
func (b *batch) start(cancel context.CancelFunc, outcomes []outcome) (live []int, deadline instant) {
	live = make([]int, 0, len(outcomes))
	present, limit := now(), instant(math.MaxInt64)
	b.shard.mu.Lock()
	defer b.shard.mu.Unlock()
	b.cancel = cancel
	for i, item := range b.items {
		own := b.itemDeadline(i)
		if item.abandoned || own <= present {
			outcomes[i].err = interrupted(context.DeadlineExceeded, item.lastFailure)
			continue
		}
		if item.deadline == noDeadline {
			limit = b.timeout
		}
		live, deadline = append(live, i), max(deadline, own)
	}
	return live, min(deadline, limit)
}

func (b *batch) itemDeadline(i int) instant {
	if own := b.items[i].deadline; own != noDeadline {
		return own
	}
	return b.timeout
}

// call fills the outcomes of the items in sent, unless the whole call fails.
func (b *batch) call(ctx context.Context, sent []int, outcomes []outcome) *Error {
	request := b.request
	if len(sent) < len(outcomes) {
		request = make([]byte, 0, len(b.request))
		for _, i := range sent {
			request = append(request, b.encoded(i)...)
		}
	}
	owner := b.shard.batcher
	codec := grpc.ForceCodecV2(owner.codec)
	var trailer metadata.MD
	err := owner.client.invoke(ctx, &b.route, owner.method, &request, &b.reply, codec, grpc.Trailer(&trailer))
	if err != nil {
		return err
	}
	if err := decodeReply(b.reply.ReadOnlyData(), sent, outcomes); err != nil {
		return err
	}
	for _, i := range sent {
		if failure := outcomes[i].err; failure != nil {
			failure.RequestID = first(trailer, requestIDTrailer)
		}
	}
	return nil
}

func (b *batch) encoded(i int) []byte { return b.request[b.items[i].start:b.items[i].end] }

// Items share a retry if they agree on these.
type retryKind struct {
	elsewhere  bool // At once, on a replica that may have the version. Otherwise after a back-off.
	noDeadline bool // These end together at the timeout, and must not wait for a call that goes on.
}

// finish moves items to retries, gives back the room of the others, and wakes the callers.
func (b *batch) finish(sent []int, outcomes []outcome) {
	retries := map[retryKind]*batch{}
	var outputs int32
	pause := backoff(b.failures + 1)
	s := b.shard
	s.mu.Lock()
	for _, i := range sent {
		switch err := outcomes[i].err; {
		case err == errClosed || b.items[i].abandoned:
		case err == nil:
			outputs++
		case err == errNoOtherReplica:
			outcomes[i].err = b.items[i].lastFailure
		case err.outlasts(b.itemDeadline(i), pause):
		case err.lacksVersion() || err.isTransient():
			kind := retryKind{
				elsewhere:  err.lacksVersion(),
				noDeadline: b.items[i].deadline == noDeadline,
			}
			if retries[kind] == nil {
				retries[kind] = b.newRetry(kind, err.retryAfter+pause)
			}
			outcomes[i].retry = retries[kind].adopt(b, i, b.failureToKeep(i, err))
		}
	}
	b.outcomes = outcomes
	b.unread.Store(outputs)
	b.flawless = int(outputs) == len(b.items)
	s.freeItems += len(b.items)
	s.freeBytes += len(b.request)
	for _, retry := range retries {
		s.freeItems -= len(retry.items)
		s.freeBytes -= len(retry.request)
		go retry.run()
	}
	if !b.isRetry {
		s.landed()
	}
	s.mu.Unlock()
	if outputs == 0 && b.reply != nil {
		s.batcher.codec.free(b.reply)
	}
	close(b.done)
}

// failureToKeep holds on to a replica's word that it lacks the version, which is the answer if no
// other replica turns out to be left.
func (b *batch) failureToKeep(i int, latest *Error) *Error {
	earlier := b.items[i].lastFailure
	if earlier != nil && earlier.lacksVersion() {
		return earlier
	}
	return moreTelling(earlier, latest)
}

func (b *batch) newRetry(kind retryKind, delay time.Duration) *batch {
	retry := &batch{
		shard: b.shard, timeout: b.timeout, isRetry: true, failures: b.failures, done: make(chan struct{}),
	}
	if kind.elsewhere {
		retry.route = b.route.Elsewhere()
	} else {
		retry.failures++
		retry.route, retry.delay = b.route.AfterFailure(), delay
	}
	return retry
}

// adopt copies item i of an earlier attempt.
func (b *batch) adopt(earlier *batch, i int, failure *Error) ticket {
	start := len(b.request)
	b.request = append(b.request, earlier.encoded(i)...)
	return b.place(start, item{deadline: earlier.items[i].deadline, lastFailure: failure})
}
