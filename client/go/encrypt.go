package stampede

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"

	"google.golang.org/grpc/codes"
)

// An EncryptRequest needs Key and Padding, and for OAEP also Hash.
type EncryptRequest struct {
	Key      string
	Version  uint32 // 0 means the primary.
	KID      string // If set, it must be the version's.
	Padding  Padding
	Hash     crypto.Hash
	MGF1Hash crypto.Hash // 0 means Hash.
	Label    []byte      // At most 64 KiB.
	// Plaintext has at most the modulus's length less 11, or for OAEP less 2 and twice the hash's.
	Plaintext []byte
}

// Encrypt returns a ciphertext and its version, which Decrypt needs. It runs here, on a public key
// at most Config.KeyTTL old, and needs the right to `get` the key.
func (c *Client) Encrypt(ctx context.Context, request EncryptRequest) (Output, error) {
	if err := request.checkFields(); err != nil {
		return Output{}, err
	}
	key, err := c.localKey(ctx, request.Key, request.Version)
	if err != nil {
		return Output{}, err
	}
	version, err := request.choose(key)
	if err != nil {
		return Output{}, err
	}
	ciphertext, cause := request.encrypt(version.PublicKey)
	if cause != nil {
		return Output{}, unsupported(key.Name, version, cause)
	}
	return Output{ciphertext, version.Version}, nil
}

func (r *EncryptRequest) checkFields() *Error {
	switch {
	case r.Padding != PKCS1v15 && r.Padding != OAEP:
		return invalid(ErrInvalidPadding, "Padding must be OAEP or PKCS1v15")
	case r.Padding == PKCS1v15 && (r.Hash != 0 || r.MGF1Hash != 0 || len(r.Label) > 0):
		return notApplicable("Hash, MGF1Hash and Label")
	case r.Padding == OAEP && r.Hash == 0:
		return invalid(ErrInvalidHash, "OAEP requires Hash")
	}
	return checkOAEPFields(r.Hash, r.MGF1Hash, r.Label)
}

// choose returns the version, if the key allows the request and the plaintext fits.
func (r *EncryptRequest) choose(key *Key) (*KeyVersion, *Error) {
	version, err := key.usable(r.Version, PurposeDecrypt)
	if err != nil {
		return nil, err
	}
	if r.KID != "" && r.KID != version.KID {
		return nil, newError(codes.FailedPrecondition, ErrKIDMismatch,
			"KID is not that of version %d of key %q", version.Version, key.Name)
	}
	if err := key.checkPolicy(version, r.Padding, r.Hash); err != nil {
		return nil, err
	}
	limit := version.PublicKey.Size() - minPaddingBytes
	if r.Padding == OAEP {
		limit = version.PublicKey.Size() - 2*r.Hash.Size() - 2
	}
	if len(r.Plaintext) > limit {
		return nil, invalid(ErrMessageTooLong,
			"Plaintext has %d bytes; the limit is %d for this key and padding", len(r.Plaintext), limit)
	}
	return version, nil
}

func (r *EncryptRequest) encrypt(public *rsa.PublicKey) ([]byte, error) {
	if r.Padding == PKCS1v15 {
		return rsa.EncryptPKCS1v15(rand.Reader, public, r.Plaintext)
	}
	options := &rsa.OAEPOptions{Hash: r.Hash, MGFHash: r.MGF1Hash, Label: r.Label}
	return rsa.EncryptOAEPWithOptions(rand.Reader, public, r.Plaintext, options)
}
