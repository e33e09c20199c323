/* Certificates, keys and tokens, checked before libcurl sees them so that a fault has a name. */
#pragma once

#include "basic/base.h"

/* Who we are to the API server. It has a certificate with its key, a token, or both. */
typedef struct Identity {
    char *certificate, *key, *token;
    /* Set by identity_check(), from the certificate. */
    char *node_name;
    usec_t not_before_wall_usec, not_after_wall_usec;
} Identity;

/* Also drops the whitespace around the token. No message holds a credential. */
int identity_check(Identity *identity, Error *error);
void identity_done(Identity *identity);

bool pem_has_certificate(const char *text);

/* The caller frees the results. Decoding skips whitespace, and gives NULL for anything but base64. */
char *base64_decode(const char *text);
char *base64_encode(const char *text);
