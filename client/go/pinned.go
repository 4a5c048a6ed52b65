package stampede

import (
	"context"
	"crypto"
	"crypto/rsa"

	"google.golang.org/grpc/codes"
)

// pinned is one version of a key, for good. Its requests name the kid, so they fail rather than use
// another key, even if the version's file is overwritten.
type pinned struct {
	client  *Client
	name    string
	version uint32
	kid     string
	public  *rsa.PublicKey
}

// Public returns the version's *rsa.PublicKey, which is read-only.
func (p *pinned) Public() crypto.PublicKey { return p.public }

// Version returns the version's number.
func (p *pinned) Version() uint32 { return p.version }

// KID returns the version's RFC 7638 thumbprint, as /jwks publishes it.
func (p *pinned) KID() string { return p.kid }

func (c *Client) pin(ctx context.Context, query keyQuery, purpose Purpose) (pinned, *Error) {
	key, err := c.findKey(ctx, query)
	if err != nil {
		return pinned{}, err
	}
	version := key.Version(query.version)
	switch {
	case key.Purpose != purpose:
		err = newError(codes.FailedPrecondition, ErrWrongPurpose, "key %q has %v", query.name, key.Purpose)
	case version == nil && query.version == 0:
		err = newError(codes.FailedPrecondition, ErrVersionDisabled, "key %q has no enabled primary", query.name)
	case version == nil:
		err = newError(codes.NotFound, ErrVersionNotFound, "key %q has no version %d", query.name, query.version)
	case !version.Enabled:
		err = newError(codes.FailedPrecondition, ErrVersionDisabled,
			"version %d of key %q is disabled", version.Version, query.name)
	case purpose == PurposeSign:
		err = checkMask(query.name, version)
	}
	if err != nil {
		return pinned{}, err
	}
	return pinned{c, query.name, version.Version, version.KID, version.PublicKey}, nil
}
