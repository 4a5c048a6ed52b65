// Package replicas spreads gRPC calls over several connections to every replica of a service, and
// lets a retry keep away from the replicas that it has tried.
package replicas

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

// ErrExhausted means that a Route rules out every replica that can be reached.
var ErrExhausted = errors.New("every replica has been tried")

// A Pool holds channels, each with one connection to every replica. It is safe for concurrent use.
type Pool struct {
	target  Target
	size    int
	options []grpc.DialOption
	turn    atomic.Uint32

	lifetime context.Context // Ends at Close.
	end      context.CancelFunc

	mu      sync.RWMutex // Guards current, and orders its calls before their wait.
	current *generation
}

// A generation is the channels that one Connect made.
type generation struct {
	channels []*grpc.ClientConn
	calls    sync.WaitGroup
}

func (g *generation) close() {
	for _, channel := range g.channels {
		channel.Close()
	}
}

// NewPool returns a pool that needs Connect before its first call.
func NewPool(target Target, channels int, options ...grpc.DialOption) *Pool {
	reconnect := backoff.Config{
		BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second,
	}
	options = append([]grpc.DialOption{
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"` + policyName + `": {}}]}`),
		grpc.WithDisableServiceConfig(),
		// A proxy would hide the replicas, and its loopback is not ours.
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
		// Finds a host that vanished with calls in flight. Idle connections send no pings.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		// The largest reply never waits for a window update.
		grpc.WithStaticStreamWindowSize(8 << 20),
		grpc.WithStaticConnWindowSize(64 << 20),
		grpc.WithReadBufferSize(128 << 10),
	}, options...)

	pool := &Pool{target: target, size: channels, options: options, current: &generation{}}
	pool.lifetime, pool.end = context.WithCancel(context.Background())
	return pool
}

// Connect starts new connections for later calls, and does not wait. Earlier ones close as soon as
// their calls have ended.
func (p *Pool) Connect(transport credentials.TransportCredentials) error {
	options := append(slices.Clip(p.options), grpc.WithTransportCredentials(transport))
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.lifetime.Err(); err != nil {
		return err
	}
	next := &generation{}
	for range p.size {
		channel, err := p.target.newChannel(options)
		if err != nil {
			next.close()
			return err
		}
		channel.Connect()
		next.channels = append(next.channels, channel)
	}
	old := p.current
	p.current = next
	go func() {
		defer context.AfterFunc(p.lifetime, old.close)()
		old.calls.Wait()
		old.close()
	}()
	return nil
}

// NewRoute returns the route of a call's first attempt.
func (p *Pool) NewRoute() Route { return Route{channel: p.turn.Add(1)} }

// Invoke makes one attempt, and notes its replica in route. It fails at once if no replica is
// connected or connecting.
func (p *Pool) Invoke(ctx context.Context, route *Route, method string, request, reply any,
	options ...grpc.CallOption) error {
	p.mu.RLock()
	used := p.current
	used.calls.Add(1)
	p.mu.RUnlock()
	defer used.calls.Done()

	route.channel %= uint32(p.size)
	current := &attempt{route: route}
	ctx = context.WithValue(ctx, attemptKey{}, current)
	err := used.channels[route.channel].Invoke(ctx, method, request, reply, options...)
	if err != nil && current.exhausted {
		return ErrExhausted
	}
	return err
}

// Close ends the connections and their calls.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
	p.current.close()
}
