package stampede

import (
	"context"
	"testing"
	"time"

	"stampede.example/stampede/internal/testserver"
)

// The client pings every 10 s while it waits. By default a gRPC server hangs up at the fourth or the
// fifth ping, which only the dropped item shows, since the client retries.
func TestLongWaitForAReplyTakesOneCall(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, standardKeys(t), "--max-batch-delay", "55s")
	ctx, cancel := context.WithTimeout(t.Context(), 120*time.Second)
	defer cancel()
	start := time.Now()
	check(t, signAndVerify(ctx, newClient(t, server.Address, Config{}), 0))
	if waited := time.Since(start); waited < 55*time.Second {
		t.Errorf("the reply came after %v, too soon to tell", waited)
	}
	if dropped := server.Metric(t, "dropped_items_total"); dropped != 0 {
		t.Errorf("the server dropped %d items, so a call was cut off", dropped)
	}
}
