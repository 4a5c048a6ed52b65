package stampede

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
)

// The client retries by itself, since gRPC's service configuration can neither resend part of a
// batch, nor keep a deadline for each item, nor choose the replica.

// maxRejections is how many attempts a call makes while handshakes are rejected. They span a few
// reconnections, since a server that dies in a handshake looks the same at first.
const maxRejections = 7

// isReset reports whether a proxy or a stopping server ended a call without the server's status.
func (e *Error) isReset() bool {
	return e.Reason == "" && (e.Code == codes.Canceled || e.Code == codes.Internal || e.Code == codes.Unknown)
}

// isTransient reports whether a later attempt may succeed. A call that was cancelled or timed out
// counts, since some of its items may have time left.
func (e *Error) isTransient() bool {
	return e.Code == codes.Unavailable && e.Reason != ErrHandshakeFailed ||
		e.Code == codes.ResourceExhausted || e.isInterruption()
}

func (e *Error) isInterruption() bool {
	return e.Code == codes.Canceled || e.Code == codes.DeadlineExceeded
}

// outlasts reports whether the server asked for a wait that, with pause after it, passes the deadline.
func (e *Error) outlasts(deadline instant, pause time.Duration) bool {
	return e.retryAfter > 0 && now()+e.retryAfter+pause >= deadline
}

// lacksVersion reports whether a replica with other key files may succeed. A disabled version is
// a revocation, which a lagging replica must not undo.
func (e *Error) lacksVersion() bool {
	switch e.Reason {
	case ErrKeyNotFound, ErrVersionNotFound, ErrKIDMismatch:
		return true
	}
	return false
}

// moreTelling picks the failure to report if time runs out. earlier may be nil, as may the result.
func moreTelling(earlier, latest *Error) *Error {
	if latest.isInterruption() {
		return earlier
	}
	return latest
}

// backoff returns a random time from half of a ceiling up to it. The ceiling is 10 ms after one
// failure, and doubles up to 640 ms.
func backoff(failures int) time.Duration {
	half := 5 * time.Millisecond << min(failures-1, 6)
	return half + rand.N(half)
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
