-- Rows to add to releases/0.1.sql, in its schema: each kind of user, credential and link.
-- The hash is of "magpies make a bridge", as 0.1 stored it. Each token is the text inside its sha256().

INSERT INTO public.tenants VALUES
    ('01a2d675-0000-7000-8000-0000000000b1', false, false, 3, 4, 5, 'subject-of-bob', 'bob@example.com'),
    ('01a2d675-0000-7000-8000-0000000000c1', false, true, 0, 0, 0, '01a2d675-0000-7000-8000-0000000000c2', 'cy@example.com'),
    ('01a2d675-0000-7000-8000-0000000000d1', true, false, 0, 0, 0, '01a2d675-0000-7000-8000-0000000000d2', 'admin@example.com');

INSERT INTO public.users VALUES
    ('01a2d675-0000-7000-8000-0000000000b2', '01a2d675-0000-7000-8000-0000000000b1', 'bob@example.com', 'Bob', 'bob@example.com',
     'zh-CN', false, false, '$argon2id$v=19$m=19456,t=2,p=1$ke3knht6cslyn1MsL8mPFA$K0q+jNRuygUvgo8H+UFwc9GooBW9YhTHNMN5vkIclYA',
     'https://id.test', 'subject-of-bob', false, now() - interval '1 day'),
    ('01a2d675-0000-7000-8000-0000000000c2', '01a2d675-0000-7000-8000-0000000000c1', 'cy@example.com', '', 'cy@example.com',
     '', false, false, '', '', '', false, now() - interval '1 day'),
    ('01a2d675-0000-7000-8000-0000000000d2', '01a2d675-0000-7000-8000-0000000000d1', 'admin@example.com', '', 'admin@example.com',
     '', true, false, '', '', '', false, now() - interval '1 day');

INSERT INTO public.credentials (id, tenant_id, digest, session, read_only, name, hint, expires_at, outlet_id) VALUES
    (gen_random_uuid(), '00000000-0000-7000-8000-000000000001', sha256('operator-key'), false, false, 'early', '', NULL, NULL),
    (gen_random_uuid(), '00000000-0000-7000-8000-000000000001', sha256('outlet-key'), false, false, 'outlet', '', NULL,
     '01a2d675-12fc-7187-805a-ba305a544bc0'),
    (gen_random_uuid(), '01a2d675-0000-7000-8000-0000000000b1', sha256('bobs-session'), true, false, '', '', now() + interval '1 day', NULL),
    (gen_random_uuid(), '01a2d675-0000-7000-8000-0000000000b1', sha256('bobs-key'), false, true, 'dashboard', '', NULL, NULL),
    (gen_random_uuid(), '01a2d675-0000-7000-8000-0000000000c1', sha256('cys-key'), false, false, 'script', '', NULL, NULL);

INSERT INTO public.links VALUES
    (sha256('setup'), 1, '00000000-0000-7000-8000-000000000001', '', true, now() + interval '1 day'),
    (sha256('operators-invitation'), 2, '00000000-0000-7000-8000-000000000001', 'dee@example.com', true, now() + interval '1 day'),
    (sha256('admins-invitation'), 2, '01a2d675-0000-7000-8000-0000000000d1', 'eve@example.com', false, now() + interval '1 day'),
    (sha256('recovery'), 3, '01a2d675-0000-7000-8000-0000000000b1', 'bob@example.com', false, now() + interval '1 day');

-- The first is by an earlier user of Bob's email, who was deleted.
INSERT INTO public.audit_events VALUES
    ('01a2d675-0000-7000-8000-0000000000e1', now() - interval '2 days', 'bob@example.com', 'DeleteServer', '', 'not his', '{}', ''),
    ('01a2d675-0000-7000-8000-0000000000e2', now(), 'bob@example.com', 'SignIn', '', 'bob@example.com', '{}', ''),
    ('01a2d675-0000-7000-8000-0000000000e3', now(), 'bob@example.com', 'DeleteServer', '', 'his', '{}', '');

-- However long ago the release was made, its events are not yet swept away.
UPDATE public.audit_events SET created_at = now() WHERE actor <> 'bob@example.com';
