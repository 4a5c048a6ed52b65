package stampede

import (
	"strconv"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	reasonTrailer     = "stampede-reason"
	requestIDTrailer  = "stampede-request-id"
	retryAfterTrailer = "stampede-retry-after-ms"
)

// callError joins a failed call's status and trailers.
func callError(err error, trailer metadata.MD) *Error {
	callStatus := status.Convert(err)
	failure := &Error{
		Code: callStatus.Code(), Message: callStatus.Message(),
		Reason: Reason(first(trailer, reasonTrailer)), RequestID: first(trailer, requestIDTrailer),
	}
	if wait, err := strconv.ParseUint(first(trailer, retryAfterTrailer), 10, 32); err == nil {
		failure.retryAfter = time.Duration(wait) * time.Millisecond
	}
	return failure
}

func first(trailer metadata.MD, name string) string {
	if values := trailer.Get(name); len(values) > 0 {
		return values[0]
	}
	return ""
}
