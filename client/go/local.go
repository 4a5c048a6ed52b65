package stampede

import (
	"cmp"
	"context"
	"crypto"
	"slices"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/signerpb"
)

// Verify and Encrypt make no call of their own, so these are the checks that one would get.

// localKey is findKey, but fails after Close or the context's end even if the key is cached.
func (c *Client) localKey(ctx context.Context, name string, version uint32) (*Key, *Error) {
	if c.lifetime.Err() != nil {
		return nil, errClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, interrupted(err, nil)
	}
	return c.findKey(ctx, keyQuery{name: name, version: version})
}

// checkPolicy takes 0 for a padding with no hash.
func (k *Key) checkPolicy(version *KeyVersion, padding Padding, hash crypto.Hash) *Error {
	if !slices.Contains(k.Paddings, padding) || cmp.Or(version.OnlyPadding, padding) != padding {
		return newError(codes.FailedPrecondition, ErrPaddingNotAllowed,
			"key %q does not allow %v", k.Name, signerpb.Padding(padding))
	}
	if hash != 0 && (!slices.Contains(k.Hashes, hash) || cmp.Or(version.OnlyHash, hash) != hash) {
		return newError(codes.FailedPrecondition, ErrHashNotAllowed, "key %q does not allow %v", k.Name, hash)
	}
	return nil
}

func notApplicable(fields string) *Error {
	return invalid(ErrFieldNotApplicable, "with PKCS1v15, leave %s unset", fields)
}

// unsupported is for a key that crypto/rsa refuses, such as one whose exponent is over 2^31.
func unsupported(name string, version *KeyVersion, cause error) *Error {
	return newError(codes.Unimplemented, ErrUnsupportedKey, "version %d of key %q: %v", version.Version, name, cause)
}
