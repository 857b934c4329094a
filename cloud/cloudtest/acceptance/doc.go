// Package acceptance runs checks of what a provider believes of its cloud's API, on someone's account or against a
// simulator. A provider's command brings the rules, the open questions and an [API]. The [Run] keeps track of all that
// the checks create, deletes it whatever happens, and prints how each check came out.
package acceptance
