package field

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// longVowelMark is what the hyphen key gives in Japanese input mode.
const longVowelMark = 'ー'

// ignored are the characters that people, messages and clipboards put in and
// around a code without meaning anything by them.
var ignored = []*unicode.RangeTable{
	unicode.White_Space, unicode.Dash, unicode.Cc, unicode.Cf,
	unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point,
}

// Code returns the one spelling of a typed or pasted code: ASCII digits and
// capitals, without spaces, dashes or invisible marks. Any other character is
// kept, so that a wrong code stays wrong.
func Code(typed string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == longVowelMark, unicode.In(r, ignored...):
			return -1
		case unicode.IsDigit(r):
			return '0' + digitValue(r)
		}
		return unicode.ToUpper(unicode.ToLower(r)) // Through lower case, so that İ becomes I.
	}, norm.NFKC.String(typed))
}

// digitValue relies on Unicode's guarantee that decimal digits come in unbroken
// runs from zero to nine.
func digitValue(digit rune) rune {
	first := digit
	for unicode.IsDigit(first - 1) {
		first--
	}
	return (digit - first) % 10
}
