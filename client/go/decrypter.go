package stampede

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/subtle"
	"io"
)

// A Decrypter is a [crypto.Decrypter] that is pinned to one version of a key. It is safe for
// concurrent use.
type Decrypter struct {
	pinned
	asked uint32 // The version that the caller named, or 0.
}

var _ crypto.Decrypter = (*Decrypter)(nil)

// Decrypter pins a version of a decryption key. It needs the right to `get` the key.
//
// With 0 it pins the present primary, but decrypts only while that is the one enabled version, and
// otherwise gives [ErrVersionRequired]: another version's ciphertext could give garbage and no error.
func (c *Client) Decrypter(ctx context.Context, name string, version uint32) (*Decrypter, error) {
	key, err := c.pin(ctx, keyQuery{name: name, version: version}, PurposeDecrypt)
	if err != nil {
		return nil, err
	}
	return &Decrypter{key, version}, nil
}

// Decrypt is DecryptContext within Config.Timeout. Randomness comes from crypto/rand.
func (d *Decrypter) Decrypt(_ io.Reader, ciphertext []byte, options crypto.DecrypterOpts) ([]byte, error) {
	return d.DecryptContext(context.Background(), ciphertext, options)
}

// DecryptContext reads options as [rsa.PrivateKey.Decrypt] does: an [*rsa.OAEPOptions] means OAEP,
// and nil or an [*rsa.PKCS1v15DecryptOptions] PKCS#1 v1.5, which the key's policy must list.
//
// Unlike there, a bad PKCS#1 v1.5 padding is never an error: it gives a substitute plaintext.
// With a SessionKeyLen, the result always has that length, and is random if the plaintext has not.
func (d *Decrypter) DecryptContext(ctx context.Context, ciphertext []byte,
	options crypto.DecrypterOpts) ([]byte, error) {
	request := DecryptRequest{
		Key: d.name, Version: d.asked, KID: d.kid, Padding: PKCS1v15, Ciphertext: ciphertext,
	}
	sessionKeyBytes := 0
	switch options := options.(type) {
	case nil:
	case *rsa.PKCS1v15DecryptOptions:
		if options != nil {
			sessionKeyBytes = options.SessionKeyLen
		}
	case *rsa.OAEPOptions:
		request.Padding, request.Label = OAEP, options.Label
		request.Hash, request.MGF1Hash = options.Hash, options.MGFHash
	default:
		return nil, invalid(ErrInvalidPadding, "options of type %T name no RSA padding", options)
	}
	if sessionKeyBytes > d.public.Size()-minPaddingBytes {
		return nil, invalid(ErrDecryptionFailed, "a session key of %d bytes does not fit the key", sessionKeyBytes)
	}
	plaintext, err := d.client.Decrypt(ctx, request)
	if err != nil || sessionKeyBytes <= 0 {
		return plaintext.Bytes, err
	}
	return sessionKey(plaintext.Bytes, sessionKeyBytes), nil
}

// sessionKey returns plaintext if it has size bytes, and otherwise so many random ones. It does
// not branch on which, and wipes plaintext.
func sessionKey(plaintext []byte, size int) []byte {
	key, candidate := make([]byte, size), make([]byte, size)
	rand.Read(key)
	copy(candidate, plaintext)
	subtle.ConstantTimeCopy(subtle.ConstantTimeEq(int32(len(plaintext)), int32(size)), key, candidate)
	clear(plaintext)
	clear(candidate)
	return key
}
