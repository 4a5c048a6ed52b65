package stampede

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/signerpb"
)

func TestLoneCallsDoNotWaitForTheDelay(t *testing.T) {
	f := startFake(t)
	client := newClient(t, f.address, Config{MaxBatchDelay: time.Hour})
	for n := range 20 {
		done := signEcho(t.Context(), client, n)
		f.next(t, 1).succeed()
		check(t, receive(t, done))
	}
}

func TestCallBehindAStuckOneLeavesAfterTheDelay(t *testing.T) {
	f := startFake(t)
	client := newClient(t, f.address, Config{Timeout: time.Hour})
	client.signs.shards = client.signs.shards[:1]
	signEcho(t.Context(), client, 0)
	f.next(t, 1)
	done := signEcho(t.Context(), client, 1)
	f.next(t, 1).succeed()
	check(t, receive(t, done))
}

func TestRecycledBatchesNeverMixResultsAmidRetriesAndCancellations(t *testing.T) {
	f := startFake(t)
	calls := 0
	f.answerAll(t, func(call *fakeCall) {
		if calls++; calls%7 == 0 {
			call.fail(codes.Unavailable, "DRAINING")
		} else {
			call.succeed()
		}
	})
	client := newClient(t, f.address, Config{MaxBatchItems: 8})
	var callers sync.WaitGroup
	for caller := range 100 {
		callers.Go(func() {
			for n := caller * 30; n < (caller+1)*30; n++ {
				ctx, cancel := context.WithCancel(t.Context())
				done := signEcho(ctx, client, n)
				if n%25 == 0 {
					time.AfterFunc(time.Millisecond, cancel)
				}
				if err := <-done; err != nil && (n%25 != 0 || !errors.Is(err, context.Canceled)) {
					t.Error(err)
				}
				cancel()
			}
		})
	}
	callers.Wait()
}

func TestFullBatchLeavesAtOnce(t *testing.T) {
	m := startMerger(t, Config{MaxBatchItems: 3})
	callers := []<-chan error{m.join(t, t.Context()), m.join(t, t.Context()), signEcho(t.Context(), m.Client, 2)}
	m.fake.next(t, 3).succeed()
	for _, done := range callers {
		check(t, receive(t, done))
	}
}

func TestMergedCallersKeepTheirOwnErrors(t *testing.T) {
	m := startMerger(t, Config{})
	refused, served := m.join(t, t.Context()), m.join(t, t.Context())
	call := m.release(t, 2)
	call.results[0] = &signerpb.SignResult{
		Error: &signerpb.Error{Code: int32(codes.PermissionDenied), Reason: "PERMISSION_DENIED"},
	}
	call.succeed()
	expectError(t, receive(t, refused), codes.PermissionDenied, ErrPermissionDenied)
	check(t, receive(t, served))
}

func TestCancelledCallerLeavesTheOthersAlone(t *testing.T) {
	m := startMerger(t, Config{})
	queuedContext, cancelQueued := context.WithCancel(t.Context())
	sentContext, cancelSent := context.WithCancel(t.Context())
	queued, sent, patient := m.join(t, queuedContext), m.join(t, sentContext), m.join(t, t.Context())

	cancelQueued()
	expectError(t, receive(t, queued), codes.Canceled, context.Canceled)
	call := m.release(t, 2)
	cancelSent()
	expectError(t, receive(t, sent), codes.Canceled, context.Canceled)
	call.succeed()
	check(t, receive(t, patient))
}

func TestCallIsCancelledOnceNobodyWaits(t *testing.T) {
	m := startMerger(t, Config{Timeout: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	m.join(t, ctx)
	m.join(t, ctx)
	call := m.release(t, 2)
	cancel()
	receive(t, call.ctx.Done())
}

func TestShortDeadlineDoesNotEndTheMergedCall(t *testing.T) {
	t.Parallel()
	m := startMerger(t, Config{})
	long, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	short, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	hasty, patient := m.join(t, short), m.join(t, long)
	call := m.release(t, 2)
	if deadline, _ := call.ctx.Deadline(); time.Until(deadline) < 50*time.Minute {
		t.Errorf("the call ends at %v, before its most patient caller", deadline)
	}
	expectError(t, receive(t, hasty), codes.DeadlineExceeded, context.DeadlineExceeded)
	call.succeed()
	check(t, receive(t, patient))
}

func TestTimeoutBindsOnlyCallersWithoutADeadline(t *testing.T) {
	t.Parallel()
	m := startMerger(t, Config{Timeout: 3 * time.Second})
	long, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	unbounded, patient := m.join(t, t.Context()), m.join(t, long)
	m.release(t, 2)
	expectError(t, receive(t, unbounded), codes.DeadlineExceeded, context.DeadlineExceeded)
	m.fake.next(t, 1).succeed()
	check(t, receive(t, patient))
}

func TestQueueIsBoundedAndRecovers(t *testing.T) {
	m := startMerger(t, Config{MaxPending: 3})
	first, second := m.join(t, t.Context()), m.join(t, t.Context())
	expectError(t, receive(t, signEcho(t.Context(), m.Client, 9)), codes.ResourceExhausted, ErrClientQueueFull)
	expectError(t, m.SignMany(t.Context(), numberedRequests(1))[0].Err, codes.ResourceExhausted, ErrClientQueueFull)

	m.release(t, 2).fail(codes.Unavailable, "DRAINING")
	m.fake.answerAll(t, (*fakeCall).succeed)
	check(t, receive(t, first))
	check(t, receive(t, second))
	for _, result := range m.SignMany(t.Context(), numberedRequests(10)) {
		check(t, result.Err)
	}
	if s := &m.signs.shards[0]; s.freeItems != 3 || s.freeBytes != maxPendingBytes {
		t.Errorf("an idle client has room for %d items and %d bytes", s.freeItems, s.freeBytes)
	}
}

func TestCloseEndsEveryOperation(t *testing.T) {
	m := startMerger(t, Config{})
	queued := m.join(t, t.Context())
	m.Close()
	expectError(t, receive(t, queued), codes.Canceled, ErrClientClosed)
	expectError(t, receive(t, signEcho(t.Context(), m.Client, 1)), codes.Canceled, ErrClientClosed)
	_, err := m.Key(t.Context(), "jwt")
	expectError(t, err, codes.Canceled, ErrClientClosed)
}

func TestMalformedReplyIsAnError(t *testing.T) {
	f := startFake(t)
	client := newClient(t, f.address, Config{})
	good := &signerpb.SignResult{Signature: []byte{1}, KeyVersion: 1}
	for _, results := range [][]*signerpb.SignResult{nil, {good, good}, {{}}} {
		done := signEcho(t.Context(), client, 0)
		call := f.next(t, 1)
		call.results = results
		call.succeed()
		expectError(t, receive(t, done), codes.Internal, ErrMalformedReply)
	}
}

// The fake's gRPC has the default limits of 4 MiB, and so has the client's.
func TestManyIsSplitToFitTheReply(t *testing.T) {
	f := startFake(t)
	f.answerAll(t, func(call *fakeCall) {
		if len(call.results)*(maxModulusBytes+12) > maxReplyBytes {
			call.fail(codes.InvalidArgument, "REPLY_TOO_LARGE")
			return
		}
		for _, result := range call.results {
			result.Signature, result.KeyVersion = make([]byte, maxModulusBytes), 1<<32-1
		}
		call.succeed()
	})
	client := newClient(t, f.address, Config{MaxBatchItems: maxCallItems})
	for _, result := range client.SignMany(t.Context(), numberedRequests(maxCallItems)) {
		check(t, result.Err)
	}
}
