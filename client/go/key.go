package stampede

import (
	"crypto"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"slices"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/signerpb"
)

// A Purpose is the one operation that a key allows.
type Purpose = signerpb.Purpose

// The purposes of keys.
const (
	PurposeSign      = signerpb.Purpose_PURPOSE_SIGN
	PurposeDecrypt   = signerpb.Purpose_PURPOSE_DECRYPT
	PurposeBlindSign = signerpb.Purpose_PURPOSE_BLIND_SIGN
)

// A Key is the public half of a key, as one replica had it. Callers share it, so it is read-only.
type Key struct {
	Name     string
	Purpose  Purpose
	Primary  uint32
	Versions []KeyVersion // In ascending order.
	// Paddings and Hashes are those that the key's policy and files allow.
	Paddings []Padding
	Hashes   []crypto.Hash
}

// A KeyVersion is one RSA key under a name.
type KeyVersion struct {
	Version   uint32
	Enabled   bool
	Retired   bool   // It no longer signs, but verifies while it is enabled.
	KID       string // The RFC 7638 thumbprint.
	PublicKey *rsa.PublicKey
	DER       []byte // The SubjectPublicKeyInfo.
	JWK       string
	// Certificates are its own and then the issuers', in DER, as tls.Certificate takes them.
	Certificates [][]byte
	// Unless zero, its own file leaves it only these of the key's Paddings and Hashes.
	OnlyPadding Padding
	OnlyHash    crypto.Hash
}

// Version returns the version of that number, or the primary for 0. It is nil if there is none.
func (k *Key) Version(number uint32) *KeyVersion {
	if number == 0 {
		number = k.Primary
	}
	for i := range k.Versions {
		if k.Versions[i].Version == number {
			return &k.Versions[i]
		}
	}
	return nil
}

// usable is Version, for one that is enabled and has the purpose.
func (k *Key) usable(number uint32, purpose Purpose) (*KeyVersion, *Error) {
	version := k.Version(number)
	switch {
	case k.Purpose != purpose:
		return nil, newError(codes.FailedPrecondition, ErrWrongPurpose, "key %q has %v", k.Name, k.Purpose)
	case version == nil && number == 0:
		return nil, newError(codes.FailedPrecondition, ErrVersionDisabled, "key %q has no enabled primary", k.Name)
	case version == nil:
		return nil, newError(codes.NotFound, ErrVersionNotFound, "key %q has no version %d", k.Name, number)
	case !version.Enabled:
		return nil, newError(codes.FailedPrecondition, ErrVersionDisabled,
			"version %d of key %q is disabled", version.Version, k.Name)
	}
	return version, nil
}

func parseKey(wire *signerpb.Key) (*Key, *Error) {
	key := &Key{Name: wire.GetName(), Purpose: wire.GetPurpose(), Primary: wire.GetPrimaryVersion()}
	for _, padding := range wire.GetPaddings() {
		key.Paddings = append(key.Paddings, Padding(padding))
	}
	for _, hash := range wire.GetHashes() {
		if i := slices.Index(wireHashes[:], hash); i > 0 {
			key.Hashes = append(key.Hashes, crypto.Hash(i))
		}
	}
	for _, version := range wire.GetVersions() {
		enabled := version.State == signerpb.KeyState_KEY_STATE_ENABLED
		public := parseJWK(version.Jwk)
		if public == nil && enabled {
			return nil, newError(codes.Internal, ErrMalformedReply,
				"version %d of key %q has no usable JWK", version.Version, key.Name)
		}
		key.Versions = append(key.Versions, KeyVersion{
			version.Version, enabled, version.Retired, version.Kid, public,
			version.PublicKey, version.Jwk, version.Certificates,
			Padding(version.OnlyPadding), crypto.Hash(max(0, slices.Index(wireHashes[:], version.OnlyHash))),
		})
	}
	return key, nil
}

// parseJWK returns nil for a bad key. The DER form will not do: crypto/x509 refuses the PSS OID.
func parseJWK(text string) *rsa.PublicKey {
	var jwk struct{ N, E string }
	if json.Unmarshal([]byte(text), &jwk) != nil {
		return nil
	}
	n, nErr := base64.RawURLEncoding.DecodeString(jwk.N)
	e, eErr := base64.RawURLEncoding.DecodeString(jwk.E)
	if nErr != nil || eErr != nil || len(n) == 0 || len(e) == 0 || len(e) > 7 {
		return nil
	}
	return &rsa.PublicKey{N: new(big.Int).SetBytes(n), E: int(new(big.Int).SetBytes(e).Int64())}
}
