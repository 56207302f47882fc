// Brings blobs from a remote into the store, several at a time.
#pragma once

#include "store/driver.h"

// A blob that is damaged on the remote does not stop the others.
MUST_CHECK Error *remote_download(Remote *remote, const Store *store, Blobs blobs);
