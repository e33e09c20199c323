#include "policy/model/names.h"

#include "basic/text.h"

bool object_name_is_valid(const char *name) {
    return text_is_made_of(name, LOWERCASE DIGITS "-.", 253) && name[0] != '.';
}

bool object_uid_is_valid(const char *uid) {
    return text_is_made_of(uid, LETTERS DIGITS "-", 128);
}

bool dns_label_is_valid(const char *name) {
    return text_is_made_of(name, LOWERCASE DIGITS "-", 63);
}
