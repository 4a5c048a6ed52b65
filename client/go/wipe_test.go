package stampede

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"testing"

	"google.golang.org/grpc/mem"
)

func TestReplyIsWipedOnceItsPlaintextIsTakenOrLeft(t *testing.T) {
	_, client := startStandard(t)
	secret := []byte("the plaintext")
	ciphertext, err := rsa.EncryptPKCS1v15(rand.Reader, publicKey(decryptionKey), secret)
	check(t, err)
	for _, taken := range []bool{true, false} {
		place, refusal := client.enqueueDecrypt(t.Context(), DecryptRequest{Key: "wrap", Padding: PKCS1v15, Ciphertext: ciphertext})
		if refusal != nil {
			t.Fatal(refusal)
		}
		receive(t, place.batch.done)
		reply := place.batch.reply.ReadOnlyData()
		if !bytes.Contains(reply, secret) {
			t.Fatal("the reply lacks the plaintext")
		}
		if !taken {
			place.abandon()
		} else if plaintext, err := place.wait(t.Context()); !bytes.Equal(plaintext.Bytes, secret) {
			t.Errorf("got %q, with error %v", plaintext.Bytes, err)
		}
		if bytes.Contains(reply, secret) {
			t.Errorf("the plaintext is still there; taken: %v", taken)
		}
	}
}

func TestReplyIsWipedIfItsCallerLeftEarlier(t *testing.T) {
	_, client := startStandard(t)
	reply := mem.SliceBuffer("the plaintext")
	left := client.decrypts.newBatch()
	left.shard, left.isRetry, left.reply = &client.decrypts.shards[0], true, reply
	left.add([]byte("request"), noDeadline).abandon()
	left.finish([]int{0}, []outcome{{bytes: reply, version: 1}})
	expectWiped(t, reply)
}

func TestFramesAreWipedAsTheyAreJoined(t *testing.T) {
	first, second := mem.SliceBuffer("the plain"), mem.SliceBuffer("text")
	var reply mem.Buffer
	check(t, rawCodec{secret: true}.Unmarshal(mem.BufferSlice{first, second}, &reply))
	if joined := reply.ReadOnlyData(); string(joined) != "the plaintext" {
		t.Errorf("got %q", joined)
	}
	expectWiped(t, first)
	expectWiped(t, second)
}

func TestSessionKeyWipesThePlaintext(t *testing.T) {
	plaintext := []byte("sixteen byte key")
	if key := sessionKey(plaintext, 16); string(key) != "sixteen byte key" {
		t.Errorf("got %q", key)
	}
	expectWiped(t, plaintext)
}

func expectWiped(t *testing.T, memory []byte) {
	t.Helper()
	if !bytes.Equal(memory, make([]byte, len(memory))) {
		t.Errorf("%q is left", memory)
	}
}
