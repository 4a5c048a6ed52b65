package stampede

import (
	"context"
	"crypto"
	"crypto/rsa"
	"errors"
	"io"
)

// A Signer is a [crypto.Signer] that is pinned to one version of a key: every signature that it
// returns belongs to its KID and its public key. It is safe for concurrent use.
type Signer struct{ pinned }

var _ crypto.Signer = (*Signer)(nil)

// Signer pins a version of a signing key, or the present primary for 0. It needs the right to
// `get` the key. A version whose PSS parameters name two hashes gives [ErrPSSRestricted], and a
// retired one [ErrVersionDisabled].
func (c *Client) Signer(ctx context.Context, name string, version uint32) (*Signer, error) {
	key, err := c.pin(ctx, keyQuery{name: name, version: version}, PurposeSign)
	if err != nil {
		return nil, err
	}
	return &Signer{key}, nil
}

// WithPrimary follows a key through rotations. It calls use with a signer for the primary, as of
// at most Config.KeyTTL ago. If use returns an error that says this version is gone, disabled,
// retired or overwritten, it is called again with the new primary, up to three times in all. So use
// must build whatever holds the KID, such as a token's header, anew in each call.
func (c *Client) WithPrimary(ctx context.Context, name string, use func(*Signer) error) error {
	query := keyQuery{name: name}
	var err error
	for range 3 {
		key, pinErr := c.pin(ctx, query, PurposeSign)
		if pinErr != nil {
			return pinErr
		}
		err = use(&Signer{key})
		if failure, ok := errors.AsType[*Error](err); !ok || !failure.lacksVersion() && failure.Reason != ErrVersionDisabled {
			break
		}
		query.staleKID = key.kid
	}
	return err
}

// Sign is SignContext within Config.Timeout. The server supplies the randomness.
func (s *Signer) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return s.SignContext(context.Background(), digest, options)
}

// SignContext reads options as [rsa.PrivateKey.Sign] does: an [*rsa.PSSOptions] means PSS, and
// anything else PKCS#1 v1.5. As there, [rsa.PSSSaltLengthAuto] means the longest salt, which TLS
// and JWT verifiers may refuse; they want [rsa.PSSSaltLengthEqualsHash].
func (s *Signer) SignContext(ctx context.Context, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	place, refusal := s.enqueue(ctx, digest, options)
	if refusal != nil {
		return nil, refusal
	}
	signature, err := place.wait(ctx)
	return signature.Bytes, err
}

func (s *Signer) enqueue(ctx context.Context, digest []byte, options crypto.SignerOpts) (ticket, *Error) {
	if options == nil {
		return ticket{}, invalid(ErrInvalidHash, "the options must name a hash")
	}
	request := SignRequest{
		Key: s.name, Version: s.version, KID: s.kid,
		Padding: PKCS1v15, Hash: options.HashFunc(), Digest: digest,
	}
	if pss, ok := options.(*rsa.PSSOptions); ok {
		request.Padding = PSS
		switch length := pss.SaltLength; {
		case length == rsa.PSSSaltLengthEqualsHash:
		case length == rsa.PSSSaltLengthAuto:
			encodedBytes := (s.public.N.BitLen() - 1 + 7) / 8
			request.SaltLength = new(uint32(encodedBytes - len(digest) - 2))
		case length < 0 || length > maxModulusBytes:
			return ticket{}, invalid(ErrSaltTooLong, "a salt of %d bytes fits no key", length)
		default:
			request.SaltLength = new(uint32(length))
		}
	}
	return s.client.enqueueSign(ctx, request)
}
