// Package check has the assertions that the tests share.
package check

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Error ends the test unless there is an error, and checks its text.
func Error(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("No error; want one with %q", parts)
	}
	Contains(t, err.Error(), parts...)
}

// Diff compares whole values. Nil and empty are the same.
func Diff[T any](want, got T, options ...cmp.Option) string {
	return cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...)
}

// Equal reports a [Diff].
func Equal[T any](t testing.TB, what string, want, got T, options ...cmp.Option) {
	t.Helper()
	if diff := Diff(want, got, options...); diff != "" {
		t.Errorf("Wrong %s (-want +got):\n%s", what, diff)
	}
}

// Contains checks that a text has all the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
