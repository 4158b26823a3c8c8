// Keys and keyrings. Each check runs in a child with a session of its own, since a session cannot be left.
#include "../harness/processes.h"

enum { THREAD = -1, PROCESS = -2, SESSION = -3 };
enum { GET_ID, JOIN, UPDATE, REVOKE, CHOWN, SETPERM, DESCRIBE, CLEAR, LINK, UNLINK, SEARCH, READ, SET_TIMEOUT = 15 };

#define keyctl(...) syscall(SYS_keyctl, __VA_ARGS__)
#define IN_SESSION(...) IN_CHILD(OK(keyctl(JOIN, NULL)); __VA_ARGS__)

static long add(const char *type, const char *name, const char *payload, long keyring) {
  return syscall(SYS_add_key, type, name, payload, strlen(payload), keyring);
}

static long request(const char *name) { return syscall(SYS_request_key, "user", name, NULL, 0L); }

static const char *answer_to(long operation, long key) {
  static char text[99];
  text[OK(keyctl(operation, key, text, sizeof text - 1))] = 0;
  return text;
}

CHECK(a_key_is_added_found_updated_and_revoked) {
  IN_SESSION({
    long key = OK(add("user", "name", "one", SESSION));
    SAME(answer_to(DESCRIBE, key), "user;0;0;3f010000;name");
    EQ(add("user", "name", "two", SESSION), key);
    EQ(request("name"), key);
    SAME(answer_to(READ, key), "two");
    FAILS(request("other"), ENOKEY);
    FAILS(add("unknown", "name", "x", SESSION), ENODEV);
    FAILS(keyctl(READ, OK(add("logon", "a:b", "secret", SESSION)), NULL, 0L), EOPNOTSUPP);
    OK(keyctl(REVOKE, key));
    FAILS(keyctl(READ, key, NULL, 0L), EKEYREVOKED);
  });
}

CHECK(keyrings_nest_and_never_form_a_cycle) {
  IN_SESSION({
    long outer = OK(add("keyring", "outer", "", SESSION)), inner = OK(add("keyring", "inner", "", outer));
    long key = OK(add("user", "deep", "x", inner));
    EQ(keyctl(SEARCH, (long)SESSION, "user", "deep", 0L), key);
    FAILS(keyctl(LINK, outer, inner), EDEADLK);
    FAILS(keyctl(LINK, outer, key), ENOTDIR);
    OK(keyctl(UNLINK, inner, outer));
    FAILS(request("deep"), ENOKEY);
  });
}

CHECK(only_a_possessor_can_read_and_a_child_possesses_only_the_session) {
  IN_SESSION({
    long shared = OK(add("user", "shared", "x", SESSION)), own = OK(add("user", "own", "x", PROCESS));
    IN_CHILD(become(1000); SAME(answer_to(READ, shared), "x"); FAILS(keyctl(READ, own, NULL, 0L), EACCES));
    IN_SESSION(FAILS(keyctl(READ, shared, NULL, 0L), EACCES));
    OK(keyctl(SETPERM, own, 0x3f000002L));
    IN_CHILD(become(1000); SAME(answer_to(READ, own), "x"); FAILS(keyctl(UPDATE, own, "y", 1L), EACCES));
  });
}

CHECK(a_user_has_a_quota_of_keys) {
  IN_CHILD({
    int count = 0;
    become(1001);
    while (count < 999 && add("user", text_of("%d", count), "x", THREAD) > 0) count++;
    TRUE(errno == EDQUOT && count > 190 && count < 200);
  });
}
