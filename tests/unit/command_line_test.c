/* Secrets in command lines are masked, and nothing else is. */
#include "base/text.h"
#include "recording/secrets/command_line.h"
#include "unit.h"

/* In these, each secret is spelled S3CRET, and the masked line has *** there. */
static const char *const with_secrets[] = {
    "app --password=S3CRET --threads=4",
    "app --password S3CRET input.txt",
    "app -password S3CRET -v",
    "app --db-passwd S3CRET --api-key S3CRET --authToken=S3CRET --client_secret=S3CRET",
    "app --key S3CRET --key-hex=S3CRET --pass=S3CRET --private-key=S3CRET --api-keys=S3CRET",
    "app --password --token S3CRET",
    "java -Dx.secret=S3CRET -Djavax.net.ssl.keyStorePassword=S3CRET -Xmx1g -jar app.jar",
    "env API_KEY=S3CRET PGPASSWORD=S3CRET MYSQL_PWD=S3CRET SSHPASS=S3CRET LANG=C app",
    "env AWS_SECRET_ACCESS_KEY=S3CRET SECRET_KEY_BASE=S3CRET DB_PASSWORD_2=S3CRET app",
    "docker run -e GITHUB_TOKEN=S3CRET --env=DB_PASS=S3CRET -p 80:80 image",
    "helm install --set a=b,db.password=S3CRET,c=d",
    "sh -c 'API_KEY=S3CRET app --token S3CRET in.txt | tee log; app --password=S3CRET>out'",
    "bash -lc 'export TOKEN=S3CRET && sh -c \"app --secret S3CRET -v\"'",
    "sh -c 'app --password \\\n S3CRET'",
    "ssh host 'app --password S3CRET -v'",
    "env 'JAVA_OPTS=-Dx.secret=S3CRET -Xmx1g' 'ARGS=--token S3CRET -v' app",
    "curl -H 'Authorization: S3CRET' -H X-Api-Key:S3CRET '--header=Cookie: S3CRET' localhost",
    "sh -c 'curl -H \"X-Auth-Token: S3CRET\" -o out localhost'",
    "curl 'https://example.org/a?q=1&access_token=S3CRET&page=2&sig=S3CRET'",
    "curl -d 'password=S3CRET&user=ann' -d 'user[password]=S3CRET'",
    "curl -d '{\"user\": \"ann\", \"password\": \"S3CRET\", \"n\": 1}'",
    "curl -u ann:S3CRET -su ann:S3CRET --user ann:S3CRET -uann:S3CRET localhost",
    "psql postgres://ann:S3CRET@db:5432/shop 'host=db password=S3CRET user=ann'",
    "app --url=redis://:S3CRET@db,amqp://ann:S3CRET@[::1]/x",
    "app 'Server=db;User Id=ann;Pwd=S3CRET;Database=shop'",
    "app -dsn 'ann:S3CRET@tcp(db:3306)/shop'",
    "python3 -c 'connect(host, password=\"S3CRET\")'",
    "python3 -c 'env[\"API_KEY\"]=\"S3CRET\"; run([\"--token\", \"S3CRET\"]); {\"pw\":\"S3CRET\"}'",
    "app jdbc:oracle:thin:scott/S3CRET@db:1521/shop '<a><password>S3CRET</password></a>'",
    "psql -c \"ALTER USER a PASSWORD 'S3CRET'\" -c \"CREATE USER b IDENTIFIED BY 'S3CRET';\"",
    "app --with-password=S3CRET /password:S3CRET",
    "mysql -uroot -pS3CRET shop",
    "sshpass -p S3CRET ssh -p 22 host",
    "redis-cli -p 6379 AUTH S3CRET",
    "redis-benchmark -a S3CRET -p 6379",
    "redis-server --requirepass S3CRET --masterauth S3CRET",
    "openssl enc -pass S3CRET -k S3CRET -K S3CRET -in a",
    "every process, during app --token=S3CRET",
    "/usr/bin/perf record -g -- app --token S3CRET",
};

static const char *const harmless[] = {
    "",
    "make -j8 CFLAGS=-O2 PWD=/src",
    "sort --key=2,2n --key 3 -t : data",
    "x264 --pass 1 --keyint 250 --passes=3 --bypass=cache",
    "llm --max-tokens 4096 --tokens=100 --tokenizer=bpe --author ann --monkey=patch",
    "app --password-file /run/secret --key-size=2048 --token-ttl=3600 --sort-key name",
    "psql --no-password shop",
    "psql --password --host=db",
    "psql --password -h db",
    "cc -DTOKEN_MAX=4096 --fields=token,name",
    "app --auth=none --keyspace shop --key-maximum=1000000",
    "grep password /etc/passwd secret.c:40",
    "mysql -p shop",
    "ssh -p 22 ann@host",
    "git clone git@example.org:ann/app.git ssh://git@example.org:22/app",
    "curl http://localhost:8080/users/ann@example.org http://auth:8080/token",
    "docker run --user 1000:1000 image:1@sha256:abc",
    "gdb -ex 'break Token::next' -ex \"p 'a b'\" it\\'s",
    "sh -c 'if token == 1; then echo \"a  b\" ; fi'",
    "812 (postgres), 813 (secret) on CPUs 0-3",
};

static const char *const awkward[][2] = {
    {"app '--password=a b&c=d;e' x", "app '--password=***' x"},
    {"app '{\"keys\":1,\"token\":[\"a\",\"]b\"],\"n\":2}'",
     "app '{\"keys\":1,\"token\":[***],\"n\":2}'"},
    {"app '{\"credentials\": {\"a\": {\"b\": \"c\"}}}'", "app '{\"credentials\": {***}}'"},
    {"app --password 'it'\\''s \"x\"' y", "app --password *** y"},
    {"app --password -x9z --token --X9z y", "app --password *** --token *** y"},
    {"app --password=1 --pass=1234", "app --password=*** --pass=***"},
    {"env 'TOKEN=a b,c=d' app", "env 'TOKEN=***' app"},
    {"sh -c 'app --password=a\"b c\"\\ d e'", "sh -c 'app --password=*** e'"},
    {"ssh h 'app --password=\"a b\" e'", "ssh h 'app --password=\"***\" e'"},
    {"curl -H 'Cookie: a=b; c=d' -H 'X-Id: Bearer e'",
     "curl -H 'Cookie: ***' -H 'X-Id: Bearer ***'"},
    {"app 'db://ann:p@s#@db/x'", "app 'db://ann:***@db/x'"},
    {"app 'db://ann:a/b?c@db/x'", "app 'db://ann:***@db/x'"},
    {"git clone https://0123456789abcdefghijk@host/a", "git clone https://***@host/a"},
    {"sh -c 'app --password \"cut o", "sh -c 'app --password ***'"},
};

static void assert_masked(const char *line, const char *expected) {
    AUTO_FREE char *masked = command_line_mask(line);
    AUTO_FREE char *again = command_line_mask(masked);
    assert_string_equal(masked, expected);
    assert_string_equal(again, expected);
}

static void secrets_go_and_the_rest_stays(void **state) {
    for (size_t i = 0; i < ARRAY_LEN(with_secrets); i++) {
        AUTO(buffer_free) struct buffer expected = {0};
        for (const char *at = with_secrets[i]; *at;) {
            bool is_secret = text_starts_with(at, "S3CRET");
            buffer_add(&expected, is_secret ? "***" : at, is_secret ? 3 : 1);
            at += is_secret ? 6 : 1;
        }
        assert_masked(with_secrets[i], buffer_string(&expected));
    }
    for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
        assert_masked(harmless[i], harmless[i]);
    for (size_t i = 0; i < ARRAY_LEN(awkward); i++)
        assert_masked(awkward[i][0], awkward[i][1]);
}

/* Z stands only in the secret. */
static void any_secret_goes_under_any_nesting(void **state) {
    static const char alphabet[] = "ZZZZ '\"\\$&;,=:@/#|(-\n";
    static const char *const starts[] = {"--password=", "API_KEY=", "Authorization: ", ""};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        AUTO(buffer_free) struct buffer word = {0};
        AUTO(buffer_free) struct buffer line = {0};
        const char *start = starts[random_below(&seed, ARRAY_LEN(starts))];
        buffer_printf(&word, "%sZ", start);
        for (int left = random_below(&seed, 10); left; left--)
            buffer_add_byte(&word, alphabet[random_below(&seed, sizeof alphabet - 1)]);
        buffer_add_text(&line, *start ? "app " : "app --token ");
        text_add_shell_word(&line, buffer_string(&word));
        buffer_add_text(&line, " input.txt");
        for (int depth = random_below(&seed, 4); depth; depth--) {
            AUTO_FREE char *script = buffer_take_string(&line);
            buffer_add_text(&line, "sh -c ");
            text_add_shell_word(&line, script);
        }
        AUTO_FREE char *masked = command_line_mask(buffer_string(&line));
        if (strchr(masked, 'Z') || !strstr(masked, " input.txt"))
            fail_msg("%s became %s", buffer_string(&line), masked);
    }
}

static void only_the_programs_name_is_left_on_request(void **state) {
    static const struct {
        struct run_info run;
        const char *expected;
    } cases[] = {
        {{.target = "'/home/ann/my app' a b"}, "'my app'"},
        {{.target = "every process, during ./app a", .target_kind = TARGET_SYSTEM},
         "every process, during app"},
        {{.target = "812 (app)", .target_kind = TARGET_PROCESSES}, "812 (app)"},
        {{.target = "perf record -a app a", .target_kind = TARGET_SYSTEM, .origin = ORIGIN_PERF},
         "perf"},
        {{.target = ""}, ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(arena_free) struct arena arena = {0};
        struct run_info run = cases[i].run;
        command_line_drop_arguments(&run, &arena);
        assert_string_equal(run.target, cases[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_go_and_the_rest_stays),
        cmocka_unit_test(any_secret_goes_under_any_nesting),
        cmocka_unit_test(only_the_programs_name_is_left_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
