package awslocal

import "testing"

// An emulator binds its addresses some time after they are chosen. Two that were
// given the same one would share a process, which panics on overlapping calls.
func TestAddressesThatAreNotBoundYetAreNotGivenAgain(t *testing.T) {
	given := map[string]bool{}
	for range 500 {
		addresses, err := freeAddresses()
		if err != nil {
			t.Fatal(err)
		}
		for _, address := range addresses {
			if given[address] {
				t.Fatalf("%s came again after %d addresses", address, len(given))
			}
			given[address] = true
		}
	}
}
