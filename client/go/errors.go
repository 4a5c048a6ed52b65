package stampede

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A Reason is the stable cause of an [Error], and matches it under [errors.Is]. docs/api.md lists
// all of the server's; one without a constant here is written Reason("CHECK_FAILED").
type Reason string

func (r Reason) Error() string { return string(r) }

// Reasons of the server's, which the client also gives when it can tell without a call.
const (
	ErrAuditBlocked          Reason = "AUDIT_BLOCKED"
	ErrDecryptionFailed      Reason = "DECRYPTION_FAILED"
	ErrFieldNotApplicable    Reason = "FIELD_NOT_APPLICABLE"
	ErrHashNotAllowed        Reason = "HASH_NOT_ALLOWED"
	ErrInputRequired         Reason = "INPUT_REQUIRED"
	ErrInvalidBlindedMessage Reason = "INVALID_BLINDED_MESSAGE"
	ErrInvalidCiphertext     Reason = "INVALID_CIPHERTEXT"
	ErrInvalidDigest         Reason = "INVALID_DIGEST"
	ErrInvalidHash           Reason = "INVALID_HASH"
	ErrInvalidKeyName        Reason = "INVALID_KEY_NAME"
	ErrInvalidPadding        Reason = "INVALID_PADDING"
	ErrInvalidSignature      Reason = "INVALID_SIGNATURE"
	ErrKeyNotFound           Reason = "KEY_NOT_FOUND"
	ErrKIDMismatch           Reason = "KID_MISMATCH"
	ErrLabelTooLong          Reason = "LABEL_TOO_LONG"
	ErrMalformedRequest      Reason = "MALFORMED_REQUEST"
	ErrMessageTooLong        Reason = "MESSAGE_TOO_LONG"
	ErrPaddingNotAllowed     Reason = "PADDING_NOT_ALLOWED"
	ErrPermissionDenied      Reason = "PERMISSION_DENIED"
	ErrPSSRestricted         Reason = "PSS_RESTRICTED"
	ErrQueueFull             Reason = "QUEUE_FULL"
	ErrQuotaExceeded         Reason = "QUOTA_EXCEEDED"
	ErrSaltTooLong           Reason = "SALT_TOO_LONG"
	ErrUnauthenticated       Reason = "UNAUTHENTICATED"
	ErrVersionDisabled       Reason = "VERSION_DISABLED"
	ErrVersionNotFound       Reason = "VERSION_NOT_FOUND"
	ErrVersionRequired       Reason = "VERSION_REQUIRED"
	ErrWrongPurpose          Reason = "WRONG_PURPOSE"
)

// Reasons of the client's own.
const (
	ErrCallReset       Reason = "CALL_RESET"
	ErrClientClosed    Reason = "CLIENT_CLOSED"
	ErrClientQueueFull Reason = "CLIENT_QUEUE_FULL"
	ErrHandshakeFailed Reason = "HANDSHAKE_FAILED"
	ErrMalformedReply  Reason = "MALFORMED_REPLY"
	ErrUnsupportedKey  Reason = "UNSUPPORTED_KEY"
)

// Error is the type of every failed operation's error. Callers may share one, so it is read-only.
//
// If the deadline or a cancellation ended the operation, the Error matches the context's error
// under [errors.Is], and has the Reason and RequestID of the last attempt that failed, if any did.
type Error struct {
	Code    codes.Code
	Reason  Reason // Empty if gRPC itself failed the call.
	Message string
	// RequestID is the server's name for the call, which merged operations share. It is empty if
	// no server answered.
	RequestID string

	retryAfter time.Duration // The least wait that the server asked for.
}

func (e *Error) Error() string {
	if e.Reason == "" {
		return fmt.Sprintf("stampede: %v: %s", e.Code, e.Message)
	}
	return fmt.Sprintf("stampede: %v: %s (%s)", e.Code, e.Message, string(e.Reason))
}

// Is matches the error's Reason, and the standard library's errors of the same meaning.
func (e *Error) Is(target error) bool {
	switch target {
	case context.DeadlineExceeded:
		return e.Code == codes.DeadlineExceeded
	case context.Canceled:
		return e.Code == codes.Canceled && e.Reason != ErrClientClosed
	case rsa.ErrDecryption:
		return e.Reason == ErrDecryptionFailed
	case rsa.ErrVerification:
		return e.Reason == ErrInvalidSignature
	case rsa.ErrMessageTooLong:
		return e.Reason == ErrMessageTooLong
	}
	return e.Reason != "" && target == error(e.Reason)
}

// GRPCStatus serves [status.Code] and [status.FromError].
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

var (
	errClosed    = newError(codes.Canceled, ErrClientClosed, "the client is closed")
	errQueueFull = newError(codes.ResourceExhausted, ErrClientQueueFull,
		"too many operations are unfinished; see Config.MaxPending")
)

func newError(code codes.Code, reason Reason, format string, arguments ...any) *Error {
	return &Error{Code: code, Reason: reason, Message: fmt.Sprintf(format, arguments...)}
}

func invalid(reason Reason, format string, arguments ...any) *Error {
	return newError(codes.InvalidArgument, reason, format, arguments...)
}

// interrupted is the error of an operation that its context ended. lastFailure may be nil.
func interrupted(contextErr error, lastFailure *Error) *Error {
	err := &Error{Code: codes.Canceled, Message: contextErr.Error()}
	if errors.Is(contextErr, context.DeadlineExceeded) {
		err.Code = codes.DeadlineExceeded
	}
	if lastFailure != nil {
		err.Reason, err.RequestID = lastFailure.Reason, lastFailure.RequestID
		err.Message += fmt.Sprintf(", after %v: %s", lastFailure.Code, lastFailure.Message)
	}
	return err
}
