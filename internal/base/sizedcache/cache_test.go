package sizedcache

import "testing"

func TestCacheStaysWithinItsCapacity(t *testing.T) {
	cache := New[int, bool](100)
	held := func() (count int) {
		for key := range 50 {
			if cache.Get(key) {
				count++
			}
		}
		return count
	}
	for key := range 50 {
		cache.Put(key, true, 10)
		cache.Put(key, true, 10)
		if want := min(key+1, 10); !cache.Get(key) || held() != want {
			t.Fatalf("after key %d it holds %d keys, want that one among %d", key, held(), want)
		}
	}
	cache.Delete(49, 1000)
	if cache.Put(0, true, 1000); held() != 1 || !cache.Get(0) {
		t.Errorf("a value beyond the capacity leaves %d keys, want it alone", held())
	}
}
