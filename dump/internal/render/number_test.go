package render

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAppendIntAgreesWithStrconv(t *testing.T) {
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for power := int64(1); power <= 1e17; power *= 10 {
		numbers = append(numbers, 10*power-1, 10*power, 1-10*power, -10*power)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for n := range int64(10000) {
		numbers = append(numbers, n, n*10001, int64(random.Uint64())>>random.IntN(64))
	}
	for _, n := range numbers {
		if got, want := string(appendInt([]byte("n="), n)), "n="+strconv.FormatInt(n, 10); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
