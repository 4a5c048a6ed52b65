package stampede

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"errors"
	"slices"
)

// A VerifyRequest needs Key, Padding, Hash, Signature, and one of Digest and Message.
type VerifyRequest struct {
	Key     string
	Version uint32 // 0 means any enabled version, unless the primary is disabled.
	Padding Padding
	Hash    crypto.Hash
	Digest  []byte
	// Message may have any length. Nil is unset; empty is a message.
	Message []byte
	// SaltLength is for PSS. Nil means any length, and new(uint32(0)) no salt, which takes
	// crypto/rsa a verification for each length that it rules out.
	SaltLength *uint32
	Signature  []byte
}

var errInvalidSignature = invalid(ErrInvalidSignature, "the signature is not valid")

// Verify returns the version that made a signature, or [ErrInvalidSignature]. It runs here, on a
// public key at most Config.KeyTTL old, and needs the right to `get` the key.
//
// If Version is 0 and none verifies, it looks for a rotation: at most once a second for each key,
// and for at most a second. A version whose PSS parameters name two hashes gives [ErrPSSRestricted].
func (c *Client) Verify(ctx context.Context, request VerifyRequest) (version uint32, _ error) {
	if err := request.prepare(); err != nil {
		return 0, err
	}
	key, err := c.localKey(ctx, request.Key, request.Version)
	if err != nil {
		return 0, err
	}
	if err := request.checkKey(key); err != nil {
		return 0, err
	}
	version, err = request.findVersion(key)
	if err != nil && request.Version == 0 {
		if key = c.newerKey(ctx, key); key != nil {
			if err = request.checkKey(key); err == nil {
				version, err = request.findVersion(key)
			}
		}
	}
	if err != nil {
		return 0, err
	}
	return version, nil
}

// prepare checks the fields, and sets Digest.
func (r *VerifyRequest) prepare() (err *Error) {
	switch {
	case r.Padding != PKCS1v15 && r.Padding != PSS:
		return invalid(ErrInvalidPadding, "Padding must be PKCS1v15 or PSS")
	case r.Padding != PSS && r.SaltLength != nil:
		return notApplicable("SaltLength")
	}
	r.Digest, err = digestOf(r.Hash, r.Digest, r.Message)
	return err
}

func (r *VerifyRequest) checkKey(key *Key) *Error {
	first, err := key.usable(r.Version, PurposeSign)
	if err != nil {
		return err
	}
	allows := func(version KeyVersion) bool { return key.checkPolicy(&version, r.Padding, r.Hash) == nil }
	if r.Version == 0 && slices.ContainsFunc(key.Versions, allows) {
		return nil
	}
	return key.checkPolicy(first, r.Padding, r.Hash)
}

// findVersion tries the version asked for; or the primary, and then the others from the newest.
// If one could not be tried and none verifies, the error says why.
func (r *VerifyRequest) findVersion(key *Key) (uint32, *Error) {
	candidates := []*KeyVersion{key.Version(r.Version)}
	for i, other := range slices.Backward(key.Versions) {
		if r.Version == 0 && other.Enabled && other.Version != key.Primary {
			candidates = append(candidates, &key.Versions[i])
		}
	}
	var obstacle *Error
	for _, version := range candidates {
		if key.checkPolicy(version, r.Padding, r.Hash) != nil {
			continue
		}
		valid, err := r.isValidFor(version)
		if valid {
			return version.Version, nil
		}
		obstacle = cmp.Or(obstacle, err)
	}
	return 0, cmp.Or(obstacle, errInvalidSignature)
}

func (r *VerifyRequest) isValidFor(version *KeyVersion) (bool, *Error) {
	limits, err := pssLimitsOf(r.Key, version)
	switch {
	case err != nil:
		return false, err
	case len(r.Signature) != version.PublicKey.Size(),
		limits.pssOnly && r.Padding != PSS,
		limits.hash != 0 && limits.hash != r.Hash:
		return false, nil
	case limits.mask != limits.hash:
		return false, checkMask(r.Key, version)
	}
	var verdict error
	if r.Padding == PSS {
		verdict = verifyPSS(version.PublicKey, r.Hash, r.Digest, r.Signature, limits.minSalt, r.SaltLength)
	} else {
		verdict = rsa.VerifyPKCS1v15(version.PublicKey, r.Hash, r.Digest, r.Signature)
	}
	if verdict != nil && !errors.Is(verdict, rsa.ErrVerification) {
		return false, unsupported(r.Key, version, verdict)
	}
	return verdict == nil, nil
}
