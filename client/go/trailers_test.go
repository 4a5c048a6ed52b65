package stampede

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/internal/testserver"
)

// startOverdrawn returns a client that may sign 10 items a second, and has just signed so many.
func startOverdrawn(t *testing.T, items int) (*testserver.Server, *Client) {
	rules := testserver.NewFolder(t, map[string]string{"access.yaml": fmt.Sprintf(
		`rules: [{identity: pipeline, token_sha256: "%x", keys: [jwt], operations: [sign], max_rate: 10}]`,
		sha256.Sum256([]byte(goodToken)))})
	server := testserver.Start(t, standardKeys(t), "--access", rules.Path("access.yaml"))
	client := newClient(t, server.Address, Config{Token: goodToken})
	for _, result := range client.SignMany(t.Context(), numberedRequests(items)) {
		check(t, result.Err)
	}
	return server, client
}

func requestID(t *testing.T, err error) string {
	t.Helper()
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.RequestID == "" {
		t.Fatalf("%v has no request ID", err)
	}
	return failure.RequestID
}

func TestQuotaIsWaitedOutWithOneRetry(t *testing.T) {
	t.Parallel()
	server, client := startOverdrawn(t, 25)
	check(t, signAndVerify(t.Context(), client, 0))
	if refusals := server.Metric(t, "requests_total", "RESOURCE_EXHAUSTED"); refusals > 1 {
		t.Errorf("the server refused %d calls; want at most 1", refusals)
	}
}

func TestQuotaThatOutlastsTheDeadlineFailsAtOnce(t *testing.T) {
	_, client := startOverdrawn(t, 600)
	own, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for _, ctx := range []context.Context{own, t.Context()} {
		err := signAndVerify(ctx, client, 0)
		expectError(t, err, codes.ResourceExhausted, ErrQuotaExceeded)
		requestID(t, err)
	}
}

func TestErrorsOfCallsAndOfItemsCarryTheRequestID(t *testing.T) {
	_, client := startStandard(t)
	_, ofCall := client.Key(t.Context(), "absent")
	request := numbered(0)
	request.Key = "wrap"
	_, ofItem := client.Sign(t.Context(), request)
	if requestID(t, ofCall) == requestID(t, ofItem) {
		t.Error("two calls have one request ID")
	}
}
