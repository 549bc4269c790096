package token

import (
	"testing"
)

// Values that were handed out must stay good across an upgrade. These were
// computed apart from this package, with Python's hmac.
func TestValuesDeriveAsTheyAlwaysHave(t *testing.T) {
	s := seed("fixed")
	if got, want := s.code(7, start, 8), "94279795"; got != want {
		t.Errorf("code %s, want %s", got, want)
	}
	if got, want := s.rotatingValue(7, start), "lst_AAAAAAAAAAcAAAG42sW0AHBImM8PmVWwCxuzYHp6ncwGuZPG"; got != want {
		t.Errorf("value %s, want %s", got, want)
	}
}

func FuzzReadRotatingValue(f *testing.F) {
	s := seed("fixed")
	issued := s.rotatingValue(7, start)
	f.Add(issued)
	f.Add(issued[:20] + "\n" + issued[20:])
	f.Fuzz(func(t *testing.T, value string) {
		if _, _, genuine := s.readRotatingValue(value); genuine != (value == issued) {
			t.Fatalf("%q: genuine is %v", value, genuine)
		}
	})
}
