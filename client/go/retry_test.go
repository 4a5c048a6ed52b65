package stampede

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/signerpb"
)

func TestOnlyTransientFailuresAreRetried(t *testing.T) {
	f := startFake(t)
	client := newClient(t, f.address, Config{})
	done := signEcho(t.Context(), client, 0)
	f.next(t, 1).fail(codes.Unavailable, "DRAINING")
	f.next(t, 1).fail(codes.Unavailable, ErrAuditBlocked)
	f.next(t, 1).fail(codes.ResourceExhausted, ErrQueueFull)
	f.next(t, 1).fail(codes.Canceled, "")
	f.next(t, 1).fail(codes.Internal, "")
	f.next(t, 1).fail(codes.Unknown, "")
	f.next(t, 1).fail(codes.Unauthenticated, ErrUnauthenticated)
	expectError(t, receive(t, done), codes.Unauthenticated, ErrUnauthenticated)
}

func TestRetryOfOneItemHoldsUpNoOther(t *testing.T) {
	m := startMerger(t, Config{})
	served, retried := m.join(t, t.Context()), m.join(t, t.Context())
	call := m.release(t, 2)
	call.results[1] = &signerpb.SignResult{Error: &signerpb.Error{Code: int32(codes.Unavailable), Reason: "CHECK_FAILED"}}
	call.succeed()
	check(t, receive(t, served))
	m.fake.next(t, 1).succeed()
	check(t, receive(t, retried))
}

func TestRetriesEndAtTheDeadlineWithTheReason(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	f.answerAll(t, func(call *fakeCall) { call.fail(codes.ResourceExhausted, ErrQueueFull) })
	client := newClient(t, f.address, Config{Timeout: 3 * time.Second})
	own, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	for _, done := range []<-chan error{signEcho(own, client, 0), signEcho(t.Context(), client, 1)} {
		err := receive(t, done)
		expectError(t, err, codes.DeadlineExceeded, context.DeadlineExceeded)
		expectError(t, err, codes.DeadlineExceeded, ErrQueueFull)
	}
}

func TestRefusedCallIsResentWholeAfterABackoff(t *testing.T) {
	f := startFake(t)
	client := newClient(t, f.address, Config{})
	done := make(chan []Result)
	go func() { done <- client.SignMany(t.Context(), numberedRequests(200)) }()
	first := f.next(t, 200)
	refused := time.Now()
	first.fail(codes.ResourceExhausted, ErrQueueFull)
	f.next(t, 200).fail(codes.ResourceExhausted, ErrQueueFull)
	f.next(t, 200).succeed()
	if waited := time.Since(refused); waited < 15*time.Millisecond {
		t.Errorf("two back-offs took only %v", waited)
	}
	for n, result := range receive(t, done) {
		if string(result.Bytes) != string(numbered(n).Digest) {
			t.Fatalf("result %d is wrong, with error %v", n, result.Err)
		}
	}
}

func TestResetsUntilTheDeadlineAreNamedAsItsCause(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	f.answerAll(t, func(call *fakeCall) { call.fail(codes.Canceled, "") })
	client := newClient(t, f.address, Config{Timeout: 3 * time.Second})
	expectError(t, receive(t, signEcho(t.Context(), client, 0)), codes.DeadlineExceeded, ErrCallReset)
}

func TestBackoffIsJitteredAndBounded(t *testing.T) {
	for failures, ceiling := range map[int]time.Duration{1: 10, 2: 20, 7: 640, 1000: 640} {
		ceiling *= time.Millisecond
		seen := map[time.Duration]bool{}
		for range 100 {
			delay := backoff(failures)
			seen[delay] = true
			if delay < ceiling/2 || delay > ceiling {
				t.Fatalf("the back-off after %d failures is %v", failures, delay)
			}
		}
		if len(seen) < 50 {
			t.Errorf("only %d different back-offs in 100", len(seen))
		}
	}
}
