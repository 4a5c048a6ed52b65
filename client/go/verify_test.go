package stampede

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/internal/testserver"
)

// signed has the server sign, and returns the request that verifies it with any version and salt.
func signed(t *testing.T, client *Client, request SignRequest) VerifyRequest {
	t.Helper()
	signature, err := client.Sign(t.Context(), request)
	check(t, err)
	return VerifyRequest{
		Key: request.Key, Padding: request.Padding, Hash: request.Hash,
		Digest: request.Digest, Message: request.Message, Signature: signature.Bytes,
	}
}

// signedBy needs no server, so the key may be one that it lacks or has disabled.
func signedBy(t *testing.T, number int) VerifyRequest {
	digest := numbered(0).Digest
	signature, err := rsa.SignPKCS1v15(nil, testserver.Key(number), crypto.SHA256, digest)
	check(t, err)
	return VerifyRequest{Key: "jwt", Padding: PKCS1v15, Hash: crypto.SHA256, Digest: digest, Signature: signature}
}

func expectVersion(t *testing.T, client *Client, request VerifyRequest, want uint32) {
	t.Helper()
	if version, err := client.Verify(t.Context(), request); err != nil || version != want {
		t.Errorf("got version %d, with error %v; want %d", version, err, want)
	}
}

func expectRefusal(t *testing.T, client *Client, request VerifyRequest, code codes.Code, target error) {
	t.Helper()
	_, err := client.Verify(t.Context(), request)
	expectError(t, err, code, target)
}

func expectInvalid(t *testing.T, client *Client, request VerifyRequest) {
	t.Helper()
	expectRefusal(t, client, request, codes.InvalidArgument, ErrInvalidSignature)
}

// backdate sets the age of the cached "jwt", while no call is in flight.
func backdate(client *Client, age time.Duration) { client.keys.load("jwt").fetched = now() - age }

func TestVerifyAcceptsOnlyWhatWasSigned(t *testing.T) {
	_, client := startStandard(t)
	for _, padding := range []Padding{PKCS1v15, PSS} {
		for _, hash := range []crypto.Hash{crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512} {
			for _, message := range [][]byte{{}, make([]byte, 1<<20)} {
				good := signed(t, client, SignRequest{Key: "jwt", Padding: padding, Hash: hash, Message: message})
				expectVersion(t, client, good, 1)
				bad := good
				bad.Message = []byte("another")
				expectRefusal(t, client, bad, codes.InvalidArgument, rsa.ErrVerification)
				for _, signature := range [][]byte{
					nil, good.Signature[1:], append([]byte{0}, good.Signature...), bytes.Repeat([]byte{0xff}, 256),
				} {
					bad = good
					bad.Signature = signature
					expectInvalid(t, client, bad)
				}
			}
		}
	}
}

func TestVerifyTakesAnySaltUnlessGivenALength(t *testing.T) {
	_, client := startStandard(t)
	for _, made := range []uint32{0, 1, 32, 222} {
		request := signed(t, client, SignRequest{
			Key: "jwt", Padding: PSS, Hash: crypto.SHA256, Message: []byte("a"), SaltLength: &made,
		})
		expectVersion(t, client, request, 1)
		for _, asked := range []uint32{0, 1, 32, 222, 223, 1<<32 - 1} {
			if request.SaltLength = &asked; asked == made {
				expectVersion(t, client, request, 1)
			} else {
				expectInvalid(t, client, request)
			}
		}
	}
}

func TestVerifyRefusesBadRequests(t *testing.T) {
	keys := standardKeys(t)
	keys.Write(t, "jwt.yaml", "alg: RS256")
	client := newClient(t, testserver.Start(t, keys).Address, Config{})
	for _, c := range []struct {
		change func(*VerifyRequest)
		code   codes.Code
		reason Reason
	}{
		{func(r *VerifyRequest) { r.Key = "" }, codes.InvalidArgument, ErrInvalidKeyName},
		{func(r *VerifyRequest) { r.Padding = OAEP }, codes.InvalidArgument, ErrInvalidPadding},
		{func(r *VerifyRequest) { r.Hash = 0 }, codes.InvalidArgument, ErrInvalidHash},
		{func(r *VerifyRequest) { r.Digest = nil }, codes.InvalidArgument, ErrInputRequired},
		{func(r *VerifyRequest) { r.Digest = r.Digest[1:] }, codes.InvalidArgument, ErrInvalidDigest},
		{func(r *VerifyRequest) { r.SaltLength = new(uint32(0)) }, codes.InvalidArgument, ErrFieldNotApplicable},
		{func(r *VerifyRequest) { r.Key = "absent" }, codes.NotFound, ErrKeyNotFound},
		{func(r *VerifyRequest) { r.Version = 2 }, codes.NotFound, ErrVersionNotFound},
		{func(r *VerifyRequest) { r.Key = "wrap" }, codes.FailedPrecondition, ErrWrongPurpose},
		{func(r *VerifyRequest) { r.Key = "blind" }, codes.FailedPrecondition, ErrWrongPurpose},
		{func(r *VerifyRequest) { r.Padding = PSS }, codes.FailedPrecondition, ErrPaddingNotAllowed},
		{func(r *VerifyRequest) { r.Hash, r.Digest = crypto.SHA1, r.Digest[:20] }, codes.FailedPrecondition, ErrHashNotAllowed},
	} {
		request := signedBy(t, signingKey)
		c.change(&request)
		expectRefusal(t, client, request, c.code, c.reason)
	}
}

func TestVerifyTriesEnabledVersionsFromThePrimary(t *testing.T) {
	client := newClient(t, testserver.Start(t, testserver.NewFolder(t, map[string]string{
		"jwt.pem": testserver.KeyPEM(0), "jwt.v2.pem": testserver.KeyPEM(1),
		"jwt.v3.pem": testserver.KeyPEM(2), "jwt.v4.pem": testserver.KeyPEM(1),
		"jwt.yaml":      "{primary: 2, disabled: [3]}",
		"suspended.pem": testserver.KeyPEM(0), "suspended.v2.pem": testserver.KeyPEM(1),
		"suspended.yaml": "{primary: 2, disabled: [2]}",
	})).Address, Config{})
	expectVersion(t, client, signedBy(t, 0), 1)
	expectVersion(t, client, signedBy(t, 1), 2)
	expectInvalid(t, client, signedBy(t, 2))

	request := signedBy(t, 0)
	request.Version = 2
	expectInvalid(t, client, request)
	request.Version = 3
	expectRefusal(t, client, request, codes.FailedPrecondition, ErrVersionDisabled)
	request.Key, request.Version = "suspended", 0
	expectRefusal(t, client, request, codes.FailedPrecondition, ErrVersionDisabled)
	request.Version = 1
	expectVersion(t, client, request, 1)
}

func TestVerifyFindsARotation(t *testing.T) {
	keys := standardKeys(t)
	server := testserver.Start(t, keys)
	client := newClient(t, server.Address, Config{KeyTTL: time.Hour})
	naming := newClient(t, server.Address, Config{KeyTTL: time.Hour})
	expectVersion(t, client, signedBy(t, signingKey), 1)
	expectVersion(t, naming, signedBy(t, signingKey), 1)
	keys.Write(t, "jwt.v2.pem", testserver.KeyPEM(spareKey))
	keys.Write(t, "jwt.yaml", "{primary: 2, jwks: true}")
	server.Reload()
	eventually(t, "the key has rotated", func() bool { return len(server.JWKS(t, "jwt")) == 2 })

	request := signedBy(t, spareKey)
	backdate(client, -time.Minute)
	expectInvalid(t, client, request)
	backdate(client, 2*time.Second)
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() { expectVersion(t, client, request, 2) })
	}
	callers.Wait()

	request.Version = 2
	expectVersion(t, naming, request, 2)
}

func TestBadSignaturesMakeOneCallASecond(t *testing.T) {
	for name, isDeleted := range map[string]bool{"answered": false, "refused": true} {
		t.Run(name, func(t *testing.T) {
			keys := standardKeys(t)
			server := testserver.Start(t, keys)
			client := newClient(t, server.Address, Config{KeyTTL: time.Hour})
			expectVersion(t, client, signedBy(t, signingKey), 1)
			if isDeleted {
				keys.Remove(t, "jwt.pem", "jwt.yaml")
				server.Reload()
				eventually(t, "the key is gone", func() bool {
					_, err := client.Sign(t.Context(), numbered(0))
					return err != nil
				})
			}
			backdate(client, 2*time.Second)
			request, start := signedBy(t, spareKey), time.Now()
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					for range 20 {
						expectInvalid(t, client, request)
					}
				})
			}
			callers.Wait()
			limit := 1 + int(time.Since(start)/time.Second)
			rechecks := func() int { return server.Metric(t, "requests_total", "GetKey") - 1 }
			eventually(t, "a recheck is counted", func() bool { return rechecks() > 0 })
			if got := rechecks(); got > limit {
				t.Errorf("got %d rechecks; want at most %d", got, limit)
			}
		})
	}
}

func TestCachedKeysServeWithoutTheServerUntilClose(t *testing.T) {
	server := testserver.Start(t, standardKeys(t))
	client := newClient(t, server.Address, Config{KeyTTL: time.Hour, Timeout: time.Hour})
	good, secret := signed(t, client, numbered(0)), wrapping("secret")
	for _, name := range []string{"jwt", "wrap"} {
		_, err := client.Key(t.Context(), name)
		check(t, err)
	}
	server.Stop(syscall.SIGKILL)

	backdate(client, 2*time.Second)
	expectInvalid(t, client, signedBy(t, spareKey))
	expectVersion(t, client, good, 1)
	ciphertext, err := client.Encrypt(t.Context(), secret)
	check(t, err)
	plaintext, err := testserver.Key(decryptionKey).Decrypt(nil, ciphertext.Bytes, &rsa.OAEPOptions{Hash: crypto.SHA256})
	if err != nil || string(plaintext) != "secret" {
		t.Errorf("got %q, with error %v", plaintext, err)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = client.Verify(cancelled, good)
	expectError(t, err, codes.Canceled, context.Canceled)
	client.Close()
	expectRefusal(t, client, good, codes.Canceled, ErrClientClosed)
	_, err = client.Encrypt(t.Context(), secret)
	expectError(t, err, codes.Canceled, ErrClientClosed)
}

func TestVerifyObeysPSSParameters(t *testing.T) {
	matched := &testserver.PSSParameters{Hash: testserver.SHA256, Mask: testserver.MGF1(testserver.SHA256)}
	mixed := &testserver.PSSParameters{Hash: testserver.SHA256, Mask: testserver.MGF1(testserver.SHA384)}
	client := newClient(t, testserver.Start(t, testserver.NewFolder(t, map[string]string{
		"plain.pem": testserver.KeyPEM(0),
		// The second version makes the key allow every padding and hash.
		"matched.pem": testserver.PSSKeyPEM(t, 0, matched), "matched.v2.pem": testserver.KeyPEM(1),
		"matched.yaml": "primary: 1",
		"mixed.pem":    testserver.PSSKeyPEM(t, 0, mixed), "mixed.v2.pem": testserver.KeyPEM(1),
		"mixed.yaml": "primary: 1",
	})).Address, Config{})
	for _, c := range []struct {
		padding Padding
		hash    crypto.Hash
		salt    *uint32
		allowed bool
	}{
		{PSS, crypto.SHA256, nil, true},
		{PSS, crypto.SHA256, new(uint32(20)), true},
		{PSS, crypto.SHA256, new(uint32(222)), true},
		{PSS, crypto.SHA256, new(uint32(19)), false},
		{PSS, crypto.SHA256, new(uint32(0)), false},
		{PSS, crypto.SHA384, nil, false},
		{PKCS1v15, crypto.SHA256, nil, false},
	} {
		request := signed(t, client, SignRequest{
			Key: "plain", Padding: c.padding, Hash: c.hash, Message: []byte("a"), SaltLength: c.salt,
		})
		request.Key = "matched"
		for _, request.SaltLength = range []*uint32{nil, c.salt} {
			if c.allowed {
				expectVersion(t, client, request, 1)
			} else {
				expectInvalid(t, client, request)
			}
		}
	}
	request := SignRequest{Key: "mixed", Padding: PSS, Hash: crypto.SHA256, Message: []byte("a")}
	expectRefusal(t, client, signed(t, client, request), codes.FailedPrecondition, ErrPSSRestricted)
	request.Version = 2
	expectVersion(t, client, signed(t, client, request), 2)
}

func TestHugeExponentIsUnsupportedRatherThanInvalid(t *testing.T) {
	small := testserver.Key(signingKey)
	one, exponent := big.NewInt(1), int64(1<<32+15) // A prime.
	p, q := small.Primes[0], small.Primes[1]
	pLess, qLess := new(big.Int).Sub(p, one), new(big.Int).Sub(q, one)
	d := new(big.Int).ModInverse(big.NewInt(exponent), new(big.Int).Mul(pLess, qLess))
	key := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: small.N, E: int(exponent)}, D: d, Primes: small.Primes}
	key.Precomputed = rsa.PrecomputedValues{
		Dp: new(big.Int).Mod(d, pLess), Dq: new(big.Int).Mod(d, qLess), Qinv: small.Precomputed.Qinv,
	}
	file := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	server := testserver.Start(t, testserver.NewFolder(t, map[string]string{"jwt.pem": string(file)}))
	client := newClient(t, server.Address, Config{})
	for _, padding := range []Padding{PKCS1v15, PSS} {
		request := signed(t, client, SignRequest{Key: "jwt", Padding: padding, Hash: crypto.SHA256, Message: []byte("a")})
		expectRefusal(t, client, request, codes.Unimplemented, ErrUnsupportedKey)
	}
}

func TestEachVersionKeepsWhatItsOwnFileAllows(t *testing.T) {
	client := newClient(t, testserver.Start(t, testserver.NewFolder(t, map[string]string{
		"jwt.pem":     "Stampede alg: RS256\n" + testserver.KeyPEM(0),
		"jwt.v2.pem":  "Stampede alg: PS256\n" + testserver.KeyPEM(1),
		"jwt.yaml":    "primary: 2",
		"wrap.pem":    "Stampede alg: RSA-OAEP-256\n" + testserver.KeyPEM(2),
		"wrap.v2.pem": "Stampede alg: RSA-OAEP\n" + testserver.KeyPEM(3),
		"wrap.yaml":   "{purpose: decrypt, primary: 2}",
	})).Address, Config{})
	expectVersion(t, client, signedBy(t, 0), 1)
	expectInvalid(t, client, signedBy(t, 1))
	request := wrapping("secret")
	_, err := client.Encrypt(t.Context(), request)
	expectError(t, err, codes.FailedPrecondition, ErrHashNotAllowed)
	request.Version = 1
	expectRoundTrip(t, client, request, 1)
}
