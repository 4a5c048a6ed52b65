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
	query.signs = purpose == PurposeSign
	key, err := c.findKey(ctx, query)
	if err != nil {
		return pinned{}, err
	}
	version, err := key.usable(query.version, purpose)
	if err == nil && query.signs {
		err = checkSigns(query.name, version)
	}
	if err != nil {
		return pinned{}, err
	}
	return pinned{c, query.name, version.Version, version.KID, version.PublicKey}, nil
}

func checkSigns(name string, version *KeyVersion) *Error {
	if version.Retired {
		return newError(codes.FailedPrecondition, ErrVersionDisabled,
			"version %d of key %q is retired, and only verifies", version.Version, name)
	}
	return checkMask(name, version)
}
