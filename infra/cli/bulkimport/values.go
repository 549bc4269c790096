package bulkimport

import (
	"fmt"
	"regexp"
)

var (
	// A spreadsheet rounds a long number to this form, and the digits are gone.
	roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)
	// Exports write text so, to keep a spreadsheet from taking it for a number.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
	// errorValue is what a failed formula leaves, such as #N/A, #REF! or #¿NOMBRE?,
	// and the row of # that a narrow column shows.
	errorValue = regexp.MustCompile(`^(#(N/[ABD]|NV|Н/Д|SAKNAS|GETTING_DATA|##+|[¡¿]?\p{Lu}[\p{Lu}/0._]+[!?])|Err:\d{3})$`)
	// alteredID is a database's null, text that kept the apostrophe that protected
	// it, or text that became a date. Each may be someone's real ID too.
	alteredID = regexp.MustCompile(`^(NULL|\\N|'\d+|\d\d?-` + months + `|` + months + `-\d\d)$`)
)

const months = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`

func checkErrorValue(name, text string) error {
	if errorValue.MatchString(text) {
		return fmt.Errorf("%s is %.20s, a spreadsheet's error value; mend the cell and export the file again", name, text)
	}
	return nil
}
