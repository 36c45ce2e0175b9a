package shape

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"math/bits"
	"strconv"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// A hash has one length in every column that can hold it, so that columns of different lengths still join.
// At 80 bits, the odds of any collision among a billion values are 1 in 2 million.
const (
	hashCharacters = 20
	hashBytes      = 16
)

// keys are the hash key, and those derived from it.
type keys struct {
	hashers     sync.Pool // of hash.Hash
	numbers     cipher.Block
	seal        cipher.AEAD
	fingerprint []byte // tells one key from another, and is stored only inside a digest
}

func newKeys(key string) *keys {
	if key == "" {
		return nil
	}
	// None of these can fail at these sizes.
	derive := func(purpose string) []byte {
		derived, _ := hkdf.Key(sha256.New, []byte(key), nil, "tailrace "+purpose, 32)
		return derived
	}
	k := &keys{fingerprint: derive("fingerprint")}
	k.hashers.New = func() any { return hmac.New(sha256.New, []byte(key)) }
	k.numbers, _ = aes.NewCipher(derive("numbers"))
	block, _ := aes.NewCipher(derive("checkpoints"))
	k.seal, _ = cipher.NewGCMWithRandomNonce(block)
	return k
}

func (k *keys) sum(value []byte) []byte {
	hasher := k.hashers.Get().(hash.Hash)
	defer k.hashers.Put(hasher)
	hasher.Reset()
	hasher.Write(value)
	return hasher.Sum(nil)
}

// isShortForHash takes the length of an index's prefix, or 0.
func isShortForHash(column *change.Column, prefix int) bool {
	length := column.Length
	if prefix > 0 {
		length = int64(prefix)
	}
	return isText(column) && length < hashCharacters || isBytes(column) && length < hashBytes
}

func (k *keys) hashMask(column *change.Column) (maskFunc, error) {
	switch {
	case isUUID(column):
		return ofValues(k.appendUUID), nil
	case isText(column):
		return ofValues(func(dst change.Image, value []byte) change.Image {
			if !isUTF8(column) {
				if text, known := mysqlddl.DecodeText(value, column.Charset); known {
					value = []byte(text)
				}
			}
			return appendText(dst, column, hex.EncodeToString(k.sum(value))[:min(column.Length, hashCharacters)])
		}), nil
	case isBytes(column):
		return ofValues(func(dst change.Image, value []byte) change.Image {
			sum := k.sum(value)[:min(column.Length, hashBytes)]
			if column.Type == change.Binary {
				sum = append(sum, make([]byte, int(column.Length)-len(sum))...)
			}
			return dst.AppendValue(sum)
		}), nil
	case integerBits(column) > 0:
		return ofValues(k.appendNumber), nil
	}
	return nil, fmt.Errorf("it is of type %s, and only text, bytes, integers and UUIDs can be hashed; use another mask", column.Type)
}

func (k *keys) appendUUID(dst change.Image, value []byte) change.Image {
	sum := k.sum(value)
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80 // version 4
	return dst.AppendValue(fmt.Appendf(nil, "%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

var integerWidths = map[change.Type]int{change.TinyInt: 8, change.SmallInt: 16, change.MediumInt: 24, change.Int: 32, change.BigInt: 64}

func integerBits(column *change.Column) int {
	return integerWidths[column.Type]
}

// appendNumber maps a whole number to another that fits exactly the same types, and no two to the same.
func (k *keys) appendNumber(dst change.Image, value []byte) change.Image {
	var text [20]byte
	if number, err := strconv.ParseUint(string(value), 10, 64); err == nil {
		return dst.AppendValue(strconv.AppendUint(text[:0], k.shuffle(number, 0), 10))
	}
	number, _ := strconv.ParseInt(string(value), 10, 64)
	return dst.AppendValue(strconv.AppendInt(text[:0], ^int64(k.shuffle(uint64(^number), 1)), 10))
}

// typeLimits are the widths, in bits, at which the integer types' ranges end.
var typeLimits = [...]int{7, 8, 15, 16, 23, 24, 31, 32, 63, 64}

// shuffle permutes the numbers between two neighbouring limits. It applies a permutation of all numbers below the
// upper one until the result is again at or above the lower, as at least half are.
func (k *keys) shuffle(number uint64, sign byte) uint64 {
	lower, upper := -1, 0
	for _, upper = range typeLimits {
		if bits.Len64(number) <= upper {
			break
		}
		lower = upper
	}
	for {
		if number = k.permute(number, upper, sign); bits.Len64(number) > lower {
			return number
		}
	}
}

// permute is a Feistel network over numbers of so many bits, with AES for its rounds.
func (k *keys) permute(number uint64, width int, sign byte) uint64 {
	const rounds = 10
	block := make([]byte, aes.BlockSize)
	low := width / 2
	for round := range byte(rounds) {
		left, right := number>>low, number&(1<<low-1)
		clear(block)
		binary.LittleEndian.PutUint64(block, right)
		block[8], block[9], block[10] = round, byte(width), sign
		k.numbers.Encrypt(block, block)
		low = width - low
		number = right<<low | (left^binary.LittleEndian.Uint64(block))&(1<<low-1)
	}
	return number
}
