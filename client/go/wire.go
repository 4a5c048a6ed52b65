package stampede

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"stampede.example/stampede/signerpb"
)

// Batches bypass the generated messages, which would cost several allocations an item. The three
// operations' batch requests have one shape, as have their replies.

// With tens of thousands of callers, each garbage collection scans as many stacks, so the bytes
// allocated for an item set much of its cost. Replies would be a third of them.
var replyPool = mem.NewTieredBufferPool(4<<10, 16<<10, 64<<10, 144<<10, 288<<10, 576<<10, 2<<20)

// rawCodec sends a *[]byte as it is, and receives into a *mem.Buffer.
type rawCodec struct {
	secret bool // Replies hold plaintexts, so each copy of one is wiped.
}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*message.(*[]byte))}, nil
}

func (c rawCodec) Unmarshal(frames mem.BufferSlice, message any) error {
	*message.(*mem.Buffer) = frames.MaterializeToBuffer(replyPool)
	// A sole frame is not copied, but becomes the reply. gRPC is done with the others.
	if c.secret && len(frames) > 1 {
		for _, frame := range frames {
			clear(frame.ReadOnlyData())
		}
	}
	return nil
}

// free ends the life of a reply.
func (c rawCodec) free(reply mem.Buffer) {
	if c.secret {
		clear(reply.ReadOnlyData())
	}
	reply.Free()
}

// appendNumber writes a zero too, which an optional field needs.
func appendNumber(out []byte, field protowire.Number, value uint32) []byte {
	out = protowire.AppendTag(out, field, protowire.VarintType)
	return protowire.AppendVarint(out, uint64(value))
}

// appendBytes leaves out an empty value.
func appendBytes[T string | []byte](out []byte, field protowire.Number, value T) []byte {
	if len(value) == 0 {
		return out
	}
	out = protowire.AppendTag(out, field, protowire.BytesType)
	out = protowire.AppendVarint(out, uint64(len(value)))
	return append(out, value...)
}

// framedSize is what an encoded request adds to a batch.
func framedSize(request []byte) int { return 1 + protowire.SizeBytes(len(request)) }

// A wireField has bytes or a number, by its type.
type wireField struct {
	tag    uint64
	bytes  []byte
	number uint64
}

const (
	resultsTag = 1<<3 | uint64(protowire.BytesType)
	outputTag  = 1<<3 | uint64(protowire.BytesType)
	versionTag = 2<<3 | uint64(protowire.VarintType)
	errorTag   = 3<<3 | uint64(protowire.BytesType)
)

// cutField splits off a message's first field.
func cutField(message []byte) (field wireField, rest []byte, ok bool) {
	number, kind, size := protowire.ConsumeTag(message)
	if size < 0 {
		return field, nil, false
	}
	field.tag, message = protowire.EncodeTag(number, kind), message[size:]
	switch kind {
	case protowire.BytesType:
		field.bytes, size = protowire.ConsumeBytes(message)
	case protowire.VarintType:
		field.number, size = protowire.ConsumeVarint(message)
	default:
		size = protowire.ConsumeFieldValue(number, kind, message)
	}
	if size < 0 {
		return field, nil, false
	}
	return field, message[size:], true
}

var errMalformedReply = newError(codes.Internal, ErrMalformedReply,
	"the reply does not hold one result for each request")

// decodeReply fills outcomes[i] for each i in sent. Their bytes point into reply.
func decodeReply(reply []byte, sent []int, outcomes []outcome) *Error {
	for len(reply) > 0 {
		field, rest, ok := cutField(reply)
		if !ok {
			return errMalformedReply
		}
		if field.tag == resultsTag {
			if len(sent) == 0 || !outcomes[sent[0]].decode(field.bytes) {
				return errMalformedReply
			}
			sent = sent[1:]
		}
		reply = rest
	}
	if len(sent) > 0 {
		return errMalformedReply
	}
	return nil
}

func (o *outcome) decode(result []byte) bool {
	for len(result) > 0 {
		field, rest, ok := cutField(result)
		if !ok {
			return false
		}
		switch field.tag {
		case outputTag:
			o.bytes = field.bytes
		case versionTag:
			o.version = uint32(field.number)
		case errorTag:
			var failure signerpb.Error
			if proto.Unmarshal(field.bytes, &failure) != nil {
				return false
			}
			o.err = &Error{Code: codes.Code(failure.Code), Reason: Reason(failure.Reason), Message: failure.Message}
		}
		result = rest
	}
	return o.err != nil || o.version != 0
}
