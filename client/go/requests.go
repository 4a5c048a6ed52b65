package stampede

import (
	"crypto"
	_ "crypto/sha1" // These register the hashes in wireHashes.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/signerpb"
)

// A Padding is a scheme of RFC 8017.
type Padding uint8

// PKCS1v15 signs or decrypts, PSS signs, and OAEP decrypts.
const (
	PKCS1v15 = Padding(signerpb.Padding_PADDING_PKCS1_V15)
	PSS      = Padding(signerpb.Padding_PADDING_PSS)
	OAEP     = Padding(signerpb.Padding_PADDING_OAEP)
)

// A SignRequest needs Key, Padding, Hash, and one of Digest and Message.
type SignRequest struct {
	Key     string
	Version uint32 // 0 means the primary.
	KID     string // If set, it must be the version's.
	Padding Padding
	Hash    crypto.Hash
	Digest  []byte
	// Message is hashed by the client, so it may have any length. Nil is unset; empty is a message.
	Message []byte
	// SaltLength is for PSS. Nil means the hash's length, and new(uint32(0)) no salt.
	SaltLength *uint32
}

// A DecryptRequest needs Key, Padding and Ciphertext, and for OAEP also Hash.
type DecryptRequest struct {
	Key        string
	Version    uint32 // 0 is allowed only while the key has one enabled version.
	KID        string // If set, it must be the version's.
	Padding    Padding
	Hash       crypto.Hash
	MGF1Hash   crypto.Hash // 0 means Hash.
	Label      []byte      // At most 64 KiB.
	Ciphertext []byte
}

// A BlindSignRequest needs Key and BlindedMessage.
type BlindSignRequest struct {
	Key            string
	Version        uint32 // 0 is allowed only while the key has one enabled version.
	KID            string // If set, it must be the version's.
	BlindedMessage []byte
}

// The appendTo methods encode a request as the message of its name in signer.proto. They refuse
// what could harm the call that it shares, an unbounded or non-UTF-8 field, and leave the other
// checks to the server.

func (r *SignRequest) appendTo(out []byte) ([]byte, *Error) {
	out, err := appendKey(out, r.Key, r.Version, r.KID)
	if err != nil {
		return nil, err
	}
	digest, err := digestOf(r.Hash, r.Digest, r.Message)
	if err != nil {
		return nil, err
	}
	out = appendNumber(out, 3, uint32(r.Padding))
	out = appendNumber(out, 4, uint32(wireHashes[r.Hash]))
	out = appendBytes(out, 5, digest)
	if r.SaltLength != nil {
		out = appendNumber(out, 7, *r.SaltLength)
	}
	return out, nil
}

func (r *DecryptRequest) appendTo(out []byte) ([]byte, *Error) {
	out, err := appendKey(out, r.Key, r.Version, r.KID)
	if err != nil {
		return nil, err
	}
	if err := checkOAEPFields(r.Hash, r.MGF1Hash, r.Label); err != nil {
		return nil, err
	}
	if len(r.Ciphertext) > maxModulusBytes {
		return nil, invalid(ErrInvalidCiphertext, "Ciphertext has %d bytes, more than any modulus", len(r.Ciphertext))
	}
	out = appendNumber(out, 3, uint32(r.Padding))
	out = appendNumber(out, 4, uint32(wireHashes[r.Hash]))
	out = appendBytes(out, 5, r.Ciphertext)
	out = appendNumber(out, 6, uint32(wireHashes[r.MGF1Hash]))
	return appendBytes(out, 7, r.Label), nil
}

func (r *BlindSignRequest) appendTo(out []byte) ([]byte, *Error) {
	out, err := appendKey(out, r.Key, r.Version, r.KID)
	if err != nil {
		return nil, err
	}
	if size := len(r.BlindedMessage); size > maxModulusBytes {
		return nil, invalid(ErrInvalidBlindedMessage, "BlindedMessage has %d bytes, more than any modulus", size)
	}
	return appendBytes(out, 3, r.BlindedMessage), nil
}

// appendKey encodes the fields that all three requests share.
func appendKey(out []byte, name string, version uint32, kid string) ([]byte, *Error) {
	if err := checkKeyName(name); err != nil {
		return nil, err
	}
	if len(kid) > maxNameBytes || !utf8.ValidString(kid) {
		return nil, newError(codes.FailedPrecondition, ErrKIDMismatch, "KID is not a thumbprint")
	}
	out = appendBytes(out, 1, name)
	out = appendNumber(out, 2, version)
	return appendBytes(out, 8, kid), nil
}

// digestOf checks that hash is known and that just one input is set, and hashes a message.
func digestOf(hash crypto.Hash, digest, message []byte) ([]byte, *Error) {
	switch {
	case hash == 0 || !isKnown(hash):
		return nil, invalid(ErrInvalidHash, "Hash must be SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512")
	case digest == nil && message == nil:
		return nil, invalid(ErrInputRequired, "Digest or Message is required")
	case digest != nil && message != nil:
		return nil, invalid(ErrMalformedRequest, "Digest and Message are both set")
	case message != nil:
		hasher := hash.New()
		hasher.Write(message)
		return hasher.Sum(nil), nil
	case len(digest) != hash.Size():
		return nil, invalid(ErrInvalidDigest, "Digest has %d bytes; the hash has %d", len(digest), hash.Size())
	}
	return digest, nil
}

func checkOAEPFields(hash, mgf1Hash crypto.Hash, label []byte) *Error {
	switch {
	case !isKnown(hash) || !isKnown(mgf1Hash):
		return invalid(ErrInvalidHash, "Hash and MGF1Hash may be SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512")
	case len(label) > maxLabelBytes:
		return invalid(ErrLabelTooLong, "Label has %d bytes; the limit is %d", len(label), maxLabelBytes)
	}
	return nil
}

func checkKeyName(name string) *Error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) {
		return invalid(ErrInvalidKeyName, "a key's name must be 1 to %d bytes of UTF-8", maxNameBytes)
	}
	return nil
}

var wireHashes = [...]signerpb.Hash{
	crypto.SHA1:   signerpb.Hash_HASH_SHA1,
	crypto.SHA224: signerpb.Hash_HASH_SHA224,
	crypto.SHA256: signerpb.Hash_HASH_SHA256,
	crypto.SHA384: signerpb.Hash_HASH_SHA384,
	crypto.SHA512: signerpb.Hash_HASH_SHA512,
}

// isKnown reports whether hash is in wireHashes, or is 0 for unset.
func isKnown(hash crypto.Hash) bool {
	return hash == 0 || hash < crypto.Hash(len(wireHashes)) && wireHashes[hash] != signerpb.Hash_HASH_UNSPECIFIED
}
