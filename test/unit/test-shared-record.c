/* The records that nodes share, as ConfigMaps. Agents of different versions read each other's, so those in
 * test/fixtures/ are never changed to suit the code. */
#include "agent/base/file.h"
#include "agent/kube/shared-codec.h"
#include "test/unit/support/scratch.h"

#define FIXTURE SOURCE_DIR "/test/fixtures/shared-v1/"
#define AT(seconds) ((UINT64_C(1800000000) + (seconds)) * USEC_PER_SEC)
#define LISTS "\"places\":[],\"restarts\":[]"
#define RECORD(members) "{\"format\":1," members "}"
#define GROUP(members) "{\"format\":2,\"born\":1," members "," LISTS "}"

#define _cleanup_record_ _cleanup_(shared_record_done)

static Error error;

static int decode_text(const char *text, SharedRecord *ret) {
    _cleanup_json_ cJSON *config_map = cJSON_CreateObject();

    json_add_string(json_object_at(config_map, "data"), "record", text);
    return shared_record_decode(config_map, ret, &error);
}

static int round_trip(const SharedRecord *record) {
    _cleanup_json_ cJSON *config_map = shared_record_encode("cluster", NULL, record, true);
    _cleanup_record_ SharedRecord again = {0};

    return shared_record_decode(config_map, &again, &error);
}

static cJSON *read_fixture(const char *path) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;

    ck_assert_int_ge(file_read(path, MIB, &text, &size, &error), 0);
    return json_parse(text, size);
}

/* Older agents select and prune by the labels, so those must stay the same too. */
static void open_fixture(const char *path, SharedRecord *ret) {
    _cleanup_json_ cJSON *original = read_fixture(path);

    ck_assert_msg(shared_record_decode(original, ret, &error) == 0, "%s", error.message);

    _cleanup_json_ cJSON *again = shared_record_encode(json_string(original, "metadata.name"),
                                                       json_string(original, "metadata.resourceVersion"), ret, true);
    _cleanup_free_ char *before = json_print(original), *after = json_print(again);
    ck_assert_str_eq(before, after);
}

START_TEST(format_1_limit_opens_whole) {
    _cleanup_record_ SharedRecord record = {0};
    Claim claim = {.limit = {2, 10 * USEC_PER_MINUTE}, .block = BLOCK_OWNER_DELETE_LIMIT};

    open_fixture(FIXTURE "limit.json", &record);
    ck_assert_uint_eq(record.n_places, 2);
    ck_assert(!record.places[0].pending && record.places[1].pending);
    ck_assert_uint_eq(record.places[1].streak, 1);
    ck_assert_uint_eq(record.places[1].revision, string_hash("596654d5d8"));

    Refusal refusal = shared_record_refusal(&record, "third", &claim, AT(100));
    ck_assert_int_eq(refusal.block, BLOCK_OWNER_DELETE_LIMIT);
    ck_assert_uint_eq(refusal.until_stamp, AT(602));
}

START_TEST(format_1_group_goes_on_counting_in_format_2) {
    _cleanup_json_ cJSON *original = read_fixture(FIXTURE "group.json");
    _cleanup_record_ SharedRecord record = {0};

    ck_assert_int_eq(shared_record_decode(original, &record, &error), 0);
    ck_assert(shared_record_edit(&record, &(Edit){EDIT_SIT, .group = {.seat.id = 1, .name = "llm-0-2"}},
                                 (Moment){AT(20), AT(21)}));
    ck_assert_uint_eq(group_count_restarts(&record.group, USEC_PER_MINUTE, AT(74)), 1);
    ck_assert_uint_eq(group_count_restarts(&record.group, USEC_PER_MINUTE, AT(75)), 0);

    _cleanup_json_ cJSON *again = shared_record_encode("group", NULL, &record, true);
    ck_assert_ptr_nonnull(startswith(json_string(again, "data.record"), "{\"format\":2,"));
}

START_TEST(format_2_group_opens_whole) {
    _cleanup_record_ SharedRecord record = {0};
    const Group *group = &record.group;

    open_fixture(SOURCE_DIR "/test/fixtures/shared-v2/group.json", &record);
    ck_assert(shared_record_is_plausible(&record, AT(100)));
    ck_assert_int_eq(group->phase, GROUP_STOPPING);
    ck_assert_uint_eq(group->generation, 3);
    ck_assert_str_eq(group->incident.culprit.name, "llm-1");
    ck_assert_int_eq(group->seats[2].state, SEAT_LEAVING);
    ck_assert_uint_eq(group_count_awaited(group), 2);
    ck_assert_uint_eq(group_deadline(group), AT(135));
}

static const char *const damaged[][2] = {
    {NULL, "is missing"},
    {"", "is not JSON"},
    {"[1]", "no number for its format"},
    {"{" LISTS "}", "no number for its format"},
    {"{\"format\":\"1\"," LISTS "}", "no number for its format"},
    {RECORD(LISTS) "x", "is not JSON"},
    {RECORD("\"places\":[]"), "a list is missing"},
    {RECORD("\"places\":{},\"restarts\":[]"), "a list is missing"},
    {RECORD("\"lost\":\"soon\"," LISTS), "the field lost"},
    {"{\"format\":2," LISTS "}", "the group is malformed"},
    {GROUP("\"deletes\":1"), "the field deletes"},
    {GROUP("\"phase\":\"asleep\""), "the field phase"},
    {GROUP("\"seats\":[{\"name\":\"\\u001b[2J\"}]"), "a seat"},
    {GROUP("\"seats\":[7]"), "a seat"},
    {RECORD("\"places\":[7],\"restarts\":[]"), "a place"},
    {RECORD("\"places\":[{\"pod_uid\":\"a\"}],\"restarts\":[]"), "a place"},
    {RECORD("\"places\":[{\"pod_uid\":\"a\",\"at\":1e300}],\"restarts\":[]"), "a place"},
    {RECORD("\"places\":[{\"pod_uid\":\"../a\",\"at\":1}],\"restarts\":[]"), "a place"},
    {RECORD("\"places\":[],\"restarts\":[1]"), "a restart"},
};

START_TEST(damage_is_named) {
    _cleanup_record_ SharedRecord record = {0};

    ck_assert_int_eq(decode_text(damaged[_i][0], &record), -EBADMSG);
    ck_assert_msg(strstr(error.message, damaged[_i][1]), "\"%s\" lacks \"%s\"", error.message, damaged[_i][1]);
}

START_TEST(every_cut_is_damage) {
    _cleanup_json_ cJSON *json = read_fixture(FIXTURE "limit.json");
    const char *text = json_string(json, "data.record");

    for (size_t n = strlen(text); n-- > 0;) {
        _cleanup_free_ char *cut = xstrndup(text, n);

        ck_assert_int_eq(decode_text(cut, &(SharedRecord){0}), -EBADMSG);
    }
}

START_TEST(newer_format_is_not_damage_and_new_members_are_passed_over) {
    _cleanup_record_ SharedRecord record = {0};

    ck_assert_int_eq(decode_text("{\"format\":3,\"places\":\"elsewhere\"}", &record), -EPROTONOSUPPORT);
    ck_assert_ptr_nonnull(strstr(error.message, "newer format 3"));
    ck_assert_int_eq(decode_text(RECORD("\"novelty\":[{}]," LISTS), &record), 0);
}

static void add_largest_place(SharedRecord *record) {
    const uint64_t hash = (UINT64_C(1) << 52) - 1;

    *APPEND(record->places, record->n_places) = (Place){
        xasprintf("%0128zu", record->n_places), AT(0), true, UINT32_MAX, hash, REPLACEMENT_PROOF_MAX_USEC, hash, hash};
}

START_TEST(the_largest_record_fits_and_no_larger_one) {
    _cleanup_record_ SharedRecord record = {0};

    while (record.n_places < PLACES_MAX)
        add_largest_place(&record);
    while (record.group.n_restarts < INCIDENTS_MAX)
        *APPEND(record.group.restarts, record.group.n_restarts) = AT(0);
    ck_assert_int_eq(round_trip(&record), 0);

    *APPEND(record.group.restarts, record.group.n_restarts) = AT(0);
    ck_assert_int_eq(round_trip(&record), -EBADMSG);
    record.group.n_restarts--;
    add_largest_place(&record);
    ck_assert_int_eq(round_trip(&record), -EBADMSG);
}

START_TEST(the_largest_group_fits_and_takes_no_more_members) {
    const uint64_t hash = (UINT64_C(1) << 52) - 1;
    _cleanup_record_ SharedRecord record = {0};
    Edit edit = {EDIT_SIT, .group.seat = {.owner = hash, .workload = hash, .generation = INT32_MAX, .has_run = true}};

    for (uint64_t n = 0; n <= SEATS_MAX; n++) {
        _cleanup_free_ char *name = xasprintf("%0253" PRIu64, n);

        edit.group.seat.id = hash - n;
        group_edit_set_name(&edit.group, name);
        ck_assert_int_eq(shared_record_edit(&record, &edit, (Moment){AT(0), AT(1)}), n < SEATS_MAX);
    }
    FOREACH(seat, record.group.seats, record.group.n_seats) {
        seat->state = SEAT_LEAVING;
        seat->agrees = true;
        seat->created_stamp = seat->ran_stamp = seat->left_stamp = seat->busy_stamp = AT(0);
    }
    ck_assert_int_eq(round_trip(&record), 0);
}

START_TEST(the_limit_of_size_is_named) {
    _cleanup_free_ char *text = xasprintf("%*s", (int)SHARED_RECORD_MAX + 1, RECORD(LISTS));
    _cleanup_record_ SharedRecord record = {0};

    ck_assert_int_eq(decode_text(text + 1, &record), 0);
    ck_assert_int_eq(decode_text(text, &record), -EBADMSG);
    ck_assert_ptr_nonnull(strstr(error.message, "384 KiB"));
}

START_TEST(edits_keep_a_record_within_its_limits) {
    _cleanup_record_ SharedRecord record = {0}, group = {0};
    Claim claim = {.limit = {PLACES_MAX, USEC_PER_MINUTE}, .replace_limit = 1};
    GroupEdit member = {.seat = {.id = 1, .has_run = true}, .name = "pod"};

    ck_assert(shared_record_edit(&group, &(Edit){EDIT_SIT, .group = member}, (Moment){AT(0), AT(0)}));
    for (uint64_t n = 0; n < PLACES_MAX + 10; n++) {
        _cleanup_free_ char *uid = xasprintf("uid-%" PRIu64, n);
        Moment now = {AT(n), AT(n + 1)};

        ck_assert(shared_record_edit(&record, &(Edit){EDIT_TAKE, uid, .claim = claim}, now));
        member.incident_stamp = group.group.incident.opened_stamp;
        ck_assert(shared_record_edit(&group, &(Edit){EDIT_OPEN, .group = member}, now));
        member.seat.generation++;
        ck_assert(shared_record_edit(&group, &(Edit){EDIT_SIT, .group = member}, now));
    }
    ck_assert_uint_eq(record.n_places, PLACES_MAX);
    ck_assert_uint_eq(group.group.n_restarts, INCIDENTS_MAX);
    ck_assert_str_eq(record.places[0].pod_uid, "uid-10");
}

/* Judged at AT(0). The first is the latest that an honest node can write, and the second is just past it. */
static const char *const futures[][2] = {
#define PAIR(before, honest, forged, after) \
    { RECORD(before honest after), RECORD(before forged after) }
    PAIR("\"lost\":", "1800000060000000", "1800000060000001", "," LISTS),
#define GROUP_PAIR(before, honest, forged, after) \
    { GROUP(before honest after), GROUP(before forged after) }
    GROUP_PAIR("\"condemned\":", "1800000060000000", "1800000060000001", ""),
    GROUP_PAIR("\"opened\":", "1800000060000000", "1800000060000001", ""),
    GROUP_PAIR("\"asked\":", "1800000060000000", "1800000060000001", ""),
    GROUP_PAIR("\"phase\":\"stopping\",\"generation\":", "1", "0", ""),
    GROUP_PAIR("\"seats\":[{\"name\":\"a\",\"heard\":", "1800000060000000", "1800000060000001", "}]"),
    GROUP_PAIR("\"seats\":[{\"name\":\"a\",\"busy\":", "1800000660000000", "1800000660000001", "}]"),
    PAIR("\"keep_usec\":", "604800000000", "604800000001", "," LISTS),
    PAIR("\"keep_usec\":", "0", "-1", "," LISTS),
    PAIR("\"places\":[],\"restarts\":[{\"at\":", "1800000060000000", "1800000060000001", "}]"),
    PAIR("\"restarts\":[],\"places\":[{\"pod_uid\":\"a\",\"at\":", "1800000060000000", "1800000060000001", "}]"),
    PAIR("\"restarts\":[],\"places\":[{\"pod_uid\":\"a\",\"at\":", "1", "-1", "}]"),
};

START_TEST(a_date_that_is_yet_to_come_is_not_believed) {
    _cleanup_record_ SharedRecord honest = {0}, forged = {0};

    ck_assert_int_eq(decode_text(futures[_i][0], &honest), 0);
    ck_assert_int_eq(decode_text(futures[_i][1], &forged), 0);
    ck_assert(shared_record_is_plausible(&honest, AT(0)));
    ck_assert(!shared_record_is_plausible(&forged, AT(0)));
}

int main(void) {
    TCase *tests = tcase_create("shared-record");

    tcase_add_test(tests, format_1_limit_opens_whole);
    tcase_add_test(tests, format_1_group_goes_on_counting_in_format_2);
    tcase_add_test(tests, format_2_group_opens_whole);
    tcase_add_test(tests, the_largest_group_fits_and_takes_no_more_members);
    tcase_add_loop_test(tests, damage_is_named, 0, ELEMENTSOF(damaged));
    tcase_add_test(tests, every_cut_is_damage);
    tcase_add_test(tests, newer_format_is_not_damage_and_new_members_are_passed_over);
    tcase_add_test(tests, the_largest_record_fits_and_no_larger_one);
    tcase_add_test(tests, the_limit_of_size_is_named);
    tcase_add_test(tests, edits_keep_a_record_within_its_limits);
    tcase_add_loop_test(tests, a_date_that_is_yet_to_come_is_not_believed, 0, ELEMENTSOF(futures));
    return scratch_run("shared-record", tests);
}
