package stampede

import "context"

// maxPartsInFlight is the most calls that one caller's many requests occupy at a time.
const maxPartsInFlight = 32

// A part is a batch of one caller's requests.
type part struct {
	batch     *batch
	positions []int // Of its items, among the caller's.
}

// A splitter sends one caller's requests in parts, and collects their results.
type splitter struct {
	batcher  *batcher
	results  []Result
	inFlight []part // Oldest first.
}

func many[Request any](ctx context.Context, b *batcher, requests []Request,
	appendTo func(*Request, []byte) ([]byte, *Error)) []Result {
	ctx, cancel := b.client.bounded(ctx)
	defer cancel()
	deadline := deadlineOf(ctx)
	s := splitter{batcher: b, results: make([]Result, len(requests))}
	var open part
	var scratch []byte
	for i := range requests {
		encoded, err := appendTo(&requests[i], scratch[:0])
		if err != nil {
			s.results[i].Err = err
			continue
		}
		scratch = encoded
		if open.batch != nil && (len(open.positions) == b.maxItems || !open.batch.fits(encoded)) {
			s.send(ctx, open)
			open = part{}
		}
		if open.batch == nil {
			open = part{b.newBatch(), make([]int, 0, min(len(requests)-i, b.maxItems))}
		}
		open.batch.add(encoded, deadline)
		open.positions = append(open.positions, i)
	}
	if open.batch != nil {
		s.send(ctx, open)
	}
	for len(s.inFlight) > 0 {
		s.collectOldest(ctx)
	}
	return s.results
}

// send waits for the caller's own earlier parts to make room, but never for other callers.
func (s *splitter) send(ctx context.Context, p part) {
	if len(s.inFlight) == maxPartsInFlight {
		s.collectOldest(ctx)
	}
	for ctx.Err() == nil {
		if owner := s.batcher.reserve(len(p.positions), len(p.batch.request)); owner != nil {
			p.batch.shard = owner
			owner.launch(p.batch)
			owner.mu.Unlock()
			s.inFlight = append(s.inFlight, p)
			return
		}
		if len(s.inFlight) == 0 {
			s.fail(p, errQueueFull)
			return
		}
		s.collectOldest(ctx)
	}
	s.fail(p, interrupted(ctx.Err(), nil))
}

func (s *splitter) fail(p part, err *Error) {
	for _, position := range p.positions {
		s.results[position].Err = err
	}
}

func (s *splitter) collectOldest(ctx context.Context) {
	oldest := s.inFlight[0]
	s.inFlight[0], s.inFlight = part{}, s.inFlight[1:]
	for index, position := range oldest.positions {
		result := &s.results[position]
		result.Output, result.Err = ticket{oldest.batch, index}.wait(ctx)
	}
}
