"""The files that irltt writes: how they are versioned, kept from harm, and resumed from."""
