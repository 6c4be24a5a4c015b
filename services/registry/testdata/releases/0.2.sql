SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE TYPE public.river_job_state AS ENUM (
    'available',
    'cancelled',
    'completed',
    'discarded',
    'pending',
    'retryable',
    'running',
    'scheduled'
);
CREATE FUNCTION public.add_usage(at_quarter integer, tenant_ids uuid[], endpoint_ids uuid[], server_ids uuid[], tools text[], call_counts integer[], error_counts integer[], sent_counts integer[]) RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
DECLARE
    nil CONSTANT uuid := '00000000-0000-0000-0000-000000000000';
    at_day CONSTANT integer := at_quarter / 96;
    of_day CONSTANT smallint := at_quarter % 96;
BEGIN
    WITH given AS MATERIALIZED (
        SELECT c.*, (SELECT e.groups FROM endpoints e WHERE e.id = c.endpoint_id AND e.tenant_id = c.tenant_id) AS group_names
        FROM unnest(tenant_ids, endpoint_ids, server_ids, tools, call_counts, error_counts, sent_counts)
             AS c (tenant_id, endpoint_id, server_id, tool, calls, errors, sent)
    ), memberships AS MATERIALIZED (
        SELECT m.tenant_id, m.group_names,
               nil || ARRAY(SELECT g.id FROM groups g WHERE g.tenant_id = m.tenant_id AND g.name = ANY (m.group_names) ORDER BY g.id) AS scopes
        FROM (SELECT DISTINCT tenant_id, group_names FROM given WHERE group_names IS NOT NULL) m
    ), scoped AS MATERIALIZED (
        SELECT c.*, coalesce(m.scopes, (
            SELECT s.scopes FROM usage_subjects s WHERE s.key = c.endpoint_id AND s.kind = 'endpoint' AND s.tenant_id = c.tenant_id
            ORDER BY s.last_day DESC LIMIT 1
        ), ARRAY[nil]) AS scopes
        FROM given c LEFT JOIN memberships m USING (tenant_id, group_names)
    ), parts AS (
        SELECT tenant_id, 'endpoint' AS kind, endpoint_id AS key, '' AS tool, scopes, calls, errors, sent FROM scoped
        UNION ALL
        SELECT c.tenant_id, part.*, c.calls, c.errors, c.sent
        FROM (SELECT tenant_id, server_id, tool, scopes, sum(calls) AS calls, sum(errors) AS errors, sum(sent) AS sent
              FROM scoped GROUP BY 1, 2, 3, 4) c,
             unnest(c.scopes) AS scope,
             LATERAL (
                 VALUES ('all', scope, '', ARRAY[scope]), ('server', c.server_id, '', ARRAY[scope]), ('tool', c.server_id, c.tool, ARRAY[scope])
                 UNION ALL
                 SELECT 'group', scope, '', ARRAY[nil, scope] WHERE scope <> nil OR cardinality(c.scopes) = 1
             ) part
    ), sums AS MATERIALIZED (
        SELECT left(encode(sha256(convert_to(concat(tenant_id, kind, key, scopes, tool), 'UTF8')), 'hex'), 32)::uuid AS id,
               tenant_id, kind, key, tool, scopes, sum(calls)::integer AS calls, sum(errors)::integer AS errors, sum(sent)::integer AS sent
        FROM parts GROUP BY tenant_id, kind, key, tool, scopes
    ), subjects AS (
        INSERT INTO usage_subjects AS s (id, tenant_id, kind, key, tool, scopes, name, folded_name, first_day, last_day)
        SELECT u.id, u.tenant_id, u.kind, u.key, u.tool, u.scopes, coalesce(n.name, ''), coalesce(n.folded_name, ''), at_day, at_day
        FROM (SELECT * FROM sums WHERE (SELECT at_day BETWEEN k.first_day AND k.last_day FROM usage_subjects k WHERE k.id = sums.id) IS NOT TRUE) u
        LEFT JOIN LATERAL (
            SELECT x.name, x.folded_name FROM endpoints x WHERE x.id = u.key AND coalesce(x.removed_from, x.tenant_id) = u.tenant_id
            UNION ALL SELECT x.name, x.folded_name FROM servers x WHERE x.id = u.key AND coalesce(x.removed_from, x.tenant_id) = u.tenant_id
            UNION ALL SELECT x.name, x.folded_name FROM groups x WHERE x.id = u.key
            UNION ALL SELECT x.name, x.folded_name FROM usage_subjects x WHERE x.key = nullif(u.key, nil) AND x.tenant_id = u.tenant_id
            LIMIT 1
        ) n ON true
        ORDER BY u.id
        ON CONFLICT (id) DO UPDATE SET first_day = least(s.first_day, at_day), last_day = greatest(s.last_day, at_day)
    )
    INSERT INTO usage_days AS d (subject_id, day, day_calls, day_errors, quarters, calls, errors, sent)
    SELECT id, at_day, calls, errors, ARRAY[of_day], ARRAY[calls], ARRAY[errors], ARRAY[sent] FROM sums ORDER BY id
    ON CONFLICT (subject_id, day) DO UPDATE
    SET day_calls = d.day_calls + excluded.day_calls, day_errors = d.day_errors + excluded.day_errors,
        quarters[array_position(d.quarters || of_day, of_day)] = of_day,
        calls[array_position(d.quarters || of_day, of_day)] = coalesce(d.calls[array_position(d.quarters, of_day)], 0) + excluded.calls[1],
        errors[array_position(d.quarters || of_day, of_day)] = coalesce(d.errors[array_position(d.quarters, of_day)], 0) + excluded.errors[1],
        sent[array_position(d.quarters || of_day, of_day)] = coalesce(d.sent[array_position(d.quarters, of_day)], 0) + excluded.sent[1];
END $$;
CREATE FUNCTION public.announce(topic text, tenant_id uuid, id uuid) RETURNS void
    LANGUAGE sql
    AS $$
    SELECT pg_notify('queqiao_changes', topic || ' ' || tenant_id || ' ' || id)
$$;
CREATE FUNCTION public.announce_binding() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    changed bindings := coalesce(NEW, OLD);
BEGIN
    PERFORM announce('endpoint', changed.tenant_id, changed.endpoint_id),
            announce('server_status', changed.tenant_id, changed.server_id);
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_endpoint_status() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('endpoint_status', e.tenant_id, e.id) FROM endpoints e WHERE e.id = NEW.endpoint_id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_every_endpoint_status() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('endpoint_status', e.tenant_id, e.id) FROM endpoints e WHERE e.enabled;
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_group_binding() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('group', g.tenant_id, g.id) FROM groups g WHERE g.id = NEW.group_id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_member_access() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('access', OLD.tenant_id, OLD.tenant_id);
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_removal() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce(TG_ARGV[0], OLD.tenant_id, OLD.id);
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_row() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce(TG_ARGV[0], coalesce(NEW.tenant_id, OLD.tenant_id), coalesce(NEW.id, OLD.id));
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_server() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce(TG_ARGV[0], s.tenant_id, s.id) FROM servers s WHERE s.id = NEW.id AND NOT s.draft;
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_session_access() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('access', m.tenant_id, m.tenant_id) FROM members m WHERE m.user_id = OLD.user_id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_subscriptions() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('server', s.tenant_id, s.id) FROM servers s WHERE s.listing_id = OLD.id AND NOT s.draft;
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_tenant() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH reconnected AS (
        UPDATE servers s SET revision = s.revision + 1
        FROM server_sources src
        WHERE s.tenant_id = NEW.id AND src.id = s.id
          AND (OLD.trusted <> NEW.trusted
               OR src.forward_identity AND (OLD.owner_id, OLD.owner_email) <> (NEW.owner_id, NEW.owner_email))
        RETURNING s.id
    )
    UPDATE server_jobs SET due_at = now() WHERE id IN (SELECT id FROM reconnected);
    PERFORM announce('endpoint', e.tenant_id, e.id) FROM endpoints e WHERE e.tenant_id = NEW.id;
    PERFORM announce('server', s.tenant_id, s.id) FROM servers s WHERE s.tenant_id = NEW.id AND NOT s.draft;
    PERFORM announce('server', sub.tenant_id, sub.id)
    FROM servers s JOIN servers sub ON sub.listing_id = s.id AND NOT sub.draft
    WHERE s.tenant_id = NEW.id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_tenant_access() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('access', NEW.id, NEW.id);
    RETURN NULL;
END $$;
CREATE FUNCTION public.announce_user_access() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM announce('access', m.tenant_id, m.tenant_id) FROM members m WHERE m.user_id = OLD.id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.drop_schedule_job() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM river_job WHERE id = OLD.job_id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.erase_subscriber_credentials() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE servers SET shown_settings = NULL, sealed_settings = NULL WHERE listing_id = OLD.id AND NOT draft;
    RETURN NULL;
END $$;
CREATE FUNCTION public.follow_server() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO server_health (id) VALUES (NEW.id);
        INSERT INTO server_jobs (id, tenant_id, queued) VALUES (NEW.id, NEW.tenant_id, NEW.enabled AND NOT NEW.draft);
    ELSIF NEW.enabled <> OLD.enabled THEN
        UPDATE server_jobs SET queued = NEW.enabled AND NOT NEW.draft WHERE id = NEW.id;
    END IF;
    RETURN NULL;
END $$;
CREATE FUNCTION public.forget_calls() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM call_chunks WHERE tenant_id = OLD.id;
    DELETE FROM call_rollups WHERE tenant_id = OLD.id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.forget_payloads() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE call_chunks SET sealed_payloads = NULL
    WHERE tenant_id = coalesce(OLD.removed_from, OLD.tenant_id) AND endpoint_id = OLD.id AND sealed_payloads IS NOT NULL;
    RETURN NULL;
END $$;
CREATE FUNCTION public.rediscover_builtin() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE server_jobs j SET due_at = least(j.due_at, now()) FROM servers s
    WHERE s.id = j.id AND s.kind = 7 AND s.tenant_id = coalesce(NEW.tenant_id, OLD.tenant_id);
    RETURN NULL;
END $$;
CREATE FUNCTION public.rename_usage() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE usage_subjects SET name = NEW.name, folded_name = NEW.folded_name WHERE key = NEW.id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.river_job_state_in_bitmask(bitmask bit, state public.river_job_state) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE state
        WHEN 'available' THEN get_bit(bitmask, 7)
        WHEN 'cancelled' THEN get_bit(bitmask, 6)
        WHEN 'completed' THEN get_bit(bitmask, 5)
        WHEN 'discarded' THEN get_bit(bitmask, 4)
        WHEN 'pending'   THEN get_bit(bitmask, 3)
        WHEN 'retryable' THEN get_bit(bitmask, 2)
        WHEN 'running'   THEN get_bit(bitmask, 1)
        WHEN 'scheduled' THEN get_bit(bitmask, 0)
        ELSE 0
    END = 1;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.channels (
    id uuid NOT NULL,
    sealed_settings bytea NOT NULL,
    managed boolean NOT NULL,
    delivered_at timestamp with time zone,
    last_failure bytea,
    failures integer DEFAULT 0 NOT NULL,
    retry_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    claimed_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    public_only boolean DEFAULT false NOT NULL,
    tenant_id uuid NOT NULL,
    name text NOT NULL,
    enabled boolean DEFAULT true NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    holds_json boolean DEFAULT false NOT NULL,
    free_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL
);
CREATE TABLE public.tenants (
    id uuid NOT NULL,
    trusted boolean DEFAULT false NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    max_endpoints integer DEFAULT 0 NOT NULL,
    max_servers integer DEFAULT 0 NOT NULL,
    calls_per_minute integer DEFAULT 0 NOT NULL,
    owner_id text DEFAULT ''::text NOT NULL,
    owner_email text DEFAULT ''::text NOT NULL,
    name text DEFAULT ''::text NOT NULL,
    folded_name text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    version bigint DEFAULT 1 NOT NULL
);
CREATE VIEW public.alerted_tenants AS
 SELECT t.id
   FROM public.tenants t
  WHERE ((NOT t.disabled) AND (EXISTS ( SELECT
           FROM public.channels c
          WHERE ((c.tenant_id = t.id) AND c.enabled))));
CREATE TABLE public.bindings (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    endpoint_id uuid NOT NULL,
    server_id uuid NOT NULL,
    enabled boolean NOT NULL,
    shown_settings bytea,
    sealed_settings bytea,
    version bigint DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    naming bytea,
    other_names boolean DEFAULT false NOT NULL,
    first_new_tool bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.endpoint_states (
    endpoint_id uuid NOT NULL,
    state integer NOT NULL,
    cause bytea,
    tool_count integer NOT NULL,
    next_retry_at timestamp with time zone,
    connected_at timestamp with time zone,
    disconnected_at timestamp with time zone,
    listed_at timestamp with time zone,
    down_since timestamp with time zone,
    event_nanos bigint NOT NULL,
    list_digest bytea
);
CREATE TABLE public.endpoints (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    name text NOT NULL,
    folded_name text NOT NULL COLLATE pg_catalog."C",
    folded_text text NOT NULL COLLATE pg_catalog."C",
    enabled boolean NOT NULL,
    managed boolean NOT NULL,
    sealed_url bytea,
    host text NOT NULL,
    peer_profile integer NOT NULL,
    agent_id text NOT NULL,
    peer_key text NOT NULL,
    token_expires_at timestamp with time zone,
    dial_epoch bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    public_only boolean DEFAULT false NOT NULL,
    shown_settings bytea,
    sealed_settings bytea,
    removed_from uuid,
    removed_at timestamp with time zone,
    groups text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE TABLE public.gateway_presence (
    seen_at timestamp with time zone NOT NULL,
    cause bytea
);
CREATE VIEW public.endpoint_views AS
 SELECT e.id,
    e.tenant_id,
    e.name,
    e.folded_name,
    e.folded_text,
    e.enabled,
    e.managed,
    e.shown_settings,
    e.sealed_settings,
    e.host,
    e.peer_profile,
    e.agent_id,
    e.token_expires_at,
    e.version,
    e.created_at,
    e.updated_at,
        CASE
            WHEN (NOT e.enabled) THEN 6
            WHEN (e.sealed_url IS NULL) THEN 7
            WHEN ( SELECT (g.cause IS NOT NULL)
               FROM public.gateway_presence g) THEN 3
            ELSE COALESCE(NULLIF(s.state, 6), 1)
        END AS state,
    COALESCE(( SELECT g.cause
           FROM public.gateway_presence g), s.cause) AS cause,
    COALESCE(s.tool_count, 0) AS tool_count,
    s.next_retry_at,
    s.connected_at,
    s.disconnected_at,
    s.listed_at,
    COALESCE(s.down_since, ( SELECT g.seen_at
           FROM public.gateway_presence g
          WHERE (g.cause IS NOT NULL))) AS down_since,
    (( SELECT count(*) AS count
           FROM public.bindings b
          WHERE (b.endpoint_id = e.id)))::integer AS binding_count,
    COALESCE(( SELECT (d.id)::text AS id
           FROM public.endpoints d
          WHERE ((d.tenant_id = e.tenant_id) AND (d.peer_key = e.peer_key) AND (d.id <> e.id) AND (e.peer_key <> ''::text))
         LIMIT 1), ''::text) AS duplicate_id,
    e.groups
   FROM (public.endpoints e
     LEFT JOIN public.endpoint_states s ON ((s.endpoint_id = e.id)));
CREATE TABLE public.group_bindings (
    id uuid NOT NULL,
    group_id uuid NOT NULL,
    revision bigint NOT NULL,
    server_id uuid NOT NULL,
    enabled boolean NOT NULL,
    shown_settings bytea,
    sealed_settings bytea,
    naming bytea,
    other_names boolean NOT NULL,
    first_new_tool bigint NOT NULL
);
CREATE TABLE public.groups (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    name text NOT NULL,
    folded_name text NOT NULL COLLATE pg_catalog."C",
    folded_text text NOT NULL COLLATE pg_catalog."C",
    managed boolean NOT NULL,
    is_default boolean DEFAULT false NOT NULL,
    shown_settings bytea,
    revision bigint DEFAULT 0 NOT NULL,
    staged_revision bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE VIEW public.live_group_bindings AS
 SELECT b.id,
    b.group_id,
    b.revision,
    b.server_id,
    b.enabled,
    b.shown_settings,
    b.sealed_settings,
    b.naming,
    b.other_names,
    b.first_new_tool,
    g.tenant_id,
    g.name AS group_name
   FROM (public.groups g
     JOIN public.group_bindings b ON (((b.group_id = g.id) AND ((b.revision = g.revision) OR (b.revision = g.staged_revision)))));
CREATE TABLE public.server_health (
    id uuid NOT NULL,
    health integer DEFAULT 1 NOT NULL,
    cause bytea,
    sealed_stderr bytea,
    protocol_version text DEFAULT ''::text NOT NULL,
    tool_count integer DEFAULT 0 NOT NULL,
    tools_weight bigint DEFAULT 0 NOT NULL,
    tools_revision bigint DEFAULT 0 NOT NULL,
    synced_at timestamp with time zone,
    tools_changed_at timestamp with time zone,
    down_since timestamp with time zone
);
CREATE TABLE public.server_listings (
    id uuid NOT NULL,
    offered boolean NOT NULL,
    published boolean NOT NULL,
    sharing integer NOT NULL
);
CREATE TABLE public.servers (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    name text NOT NULL,
    description text NOT NULL,
    folded_name text NOT NULL COLLATE pg_catalog."C",
    folded_text text NOT NULL COLLATE pg_catalog."C",
    enabled boolean NOT NULL,
    managed boolean NOT NULL,
    kind integer NOT NULL,
    host text NOT NULL,
    pool text NOT NULL,
    timeout_millis bigint NOT NULL,
    forward_identity boolean NOT NULL,
    shown_settings bytea,
    sealed_settings bytea,
    revision bigint DEFAULT 1 NOT NULL,
    listing_id uuid,
    draft boolean DEFAULT false NOT NULL,
    draft_of uuid,
    version bigint DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    confirm boolean,
    public_only boolean DEFAULT false NOT NULL,
    editors_only boolean DEFAULT false NOT NULL,
    removed_from uuid,
    removed_at timestamp with time zone,
    shapes_catalog boolean DEFAULT false NOT NULL
);
CREATE VIEW public.server_sources AS
 SELECT s.id,
    s.tenant_id,
    s.name,
    s.draft,
    ( SELECT h.tools_revision
           FROM public.server_health h
          WHERE (h.id = s.id)) AS tools_revision,
    t.owner_id,
    t.owner_email,
        CASE
            WHEN (s.listing_id IS NOT NULL) THEN s.sealed_settings
            ELSE NULL::bytea
        END AS sealed_subscriber_settings,
    src.id AS source_id,
    src.sealed_settings AS sealed_source_settings,
    src.kind,
        CASE
            WHEN src_tenant.trusted THEN src.pool
            ELSE 'default'::text
        END AS pool,
    src.timeout_millis,
    src.forward_identity,
    COALESCE(l.sharing, 0) AS sharing,
    (src_tenant.trusted AND (NOT src.public_only)) AS trusted,
    (s.revision +
        CASE
            WHEN (s.listing_id IS NULL) THEN (0)::bigint
            ELSE src.revision
        END) AS revision,
    (s.enabled AND (NOT t.disabled)) AS enabled,
        CASE
            WHEN ((s.listing_id IS NOT NULL) AND (l.sharing = 1)) THEN src.id
            ELSE COALESCE(s.draft_of, s.id)
        END AS grant_id
   FROM ((((public.servers s
     JOIN public.tenants t ON ((t.id = s.tenant_id)))
     JOIN public.servers src ON ((src.id = COALESCE(s.listing_id, s.id))))
     JOIN public.tenants src_tenant ON ((src_tenant.id = src.tenant_id)))
     LEFT JOIN public.server_listings l ON ((l.id = src.id)))
  WHERE ((s.listing_id IS NULL) OR (l.published AND src.enabled AND (NOT src_tenant.disabled)));
CREATE VIEW public.server_views AS
 SELECT s.id,
    s.tenant_id,
    s.name,
    s.description,
    s.folded_name,
    s.folded_text,
    s.enabled,
    s.managed,
    s.kind,
    s.host,
    s.pool,
    s.timeout_millis,
    s.shown_settings,
        CASE
            WHEN s.editors_only THEN s.sealed_settings
            ELSE NULL::bytea
        END AS sealed_for_editors,
    COALESCE(src.forward_identity, s.forward_identity) AS forward_identity,
    s.listing_id,
    COALESCE(l.offered, false) AS offered,
    COALESCE(l.published, false) AS published,
    COALESCE(l.sharing, 0) AS sharing,
    s.draft,
    (src.id IS NULL) AS withdrawn,
        CASE
            WHEN (NOT s.enabled) THEN 5
            WHEN (src.id IS NULL) THEN 3
            ELSE h.health
        END AS health,
    h.cause,
    h.sealed_stderr,
    h.protocol_version,
    h.tool_count,
    h.synced_at,
    h.tools_changed_at,
    h.down_since,
    s.version,
    s.created_at,
    s.updated_at,
    ((( SELECT count(*) AS count
           FROM public.bindings b
          WHERE (b.server_id = s.id)) + ( SELECT count(DISTINCT b.group_id) AS count
           FROM public.live_group_bindings b
          WHERE (b.server_id = s.id))))::integer AS binding_count,
    (( SELECT count(*) AS count
           FROM public.servers sub
          WHERE ((sub.listing_id = s.id) AND (NOT sub.draft))))::integer AS subscriber_count,
    s.confirm
   FROM (((public.servers s
     JOIN public.server_health h ON ((h.id = s.id)))
     LEFT JOIN public.server_listings l ON ((l.id = s.id)))
     LEFT JOIN LATERAL ( SELECT x.id,
            x.forward_identity
           FROM public.server_sources x
          WHERE (x.id = s.id)
         LIMIT 1) src ON (true));
CREATE VIEW public.alert_subjects AS
 SELECT e.tenant_id,
    e.id AS subject_id,
    'endpoint'::text AS kind,
    e.name,
    e.cause,
    e.down_since AS moment,
    (e.state <> 2) AS failing,
    (e.state = 2) AS well,
    false AS withdrawn,
    e.connected_at
   FROM (public.endpoint_views e
     JOIN public.alerted_tenants t ON ((t.id = e.tenant_id)))
  WHERE (e.state <> ALL (ARRAY[6, 7]))
UNION ALL
 SELECT s.tenant_id,
    s.id AS subject_id,
    'server'::text AS kind,
    s.name,
    s.cause,
    s.down_since AS moment,
    (s.health = ANY (ARRAY[3, 4])) AS failing,
    (s.health = 2) AS well,
    s.withdrawn,
    NULL::timestamp with time zone AS connected_at
   FROM (public.server_views s
     JOIN public.alerted_tenants t ON ((t.id = s.tenant_id)))
  WHERE (s.enabled AND (NOT s.draft))
UNION ALL
 SELECT e.tenant_id,
    e.id AS subject_id,
    'token'::text AS kind,
    e.name,
    NULL::bytea AS cause,
    e.token_expires_at AS moment,
    true AS failing,
    false AS well,
    false AS withdrawn,
    NULL::timestamp with time zone AS connected_at
   FROM (public.endpoints e
     JOIN public.alerted_tenants t ON ((t.id = e.tenant_id)))
  WHERE (e.enabled AND (e.token_expires_at IS NOT NULL));
CREATE TABLE public.alerts (
    id uuid NOT NULL,
    channel_id uuid NOT NULL,
    body bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.attempts (
    key text NOT NULL,
    count integer NOT NULL,
    resets_at timestamp with time zone NOT NULL
);
CREATE TABLE public.audit_events (
    id uuid NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target_id text NOT NULL,
    target_name text NOT NULL,
    fields text[] NOT NULL,
    folded_text text NOT NULL COLLATE pg_catalog."C",
    tenant_id uuid,
    tenant_name text DEFAULT ''::text NOT NULL,
    key_name text DEFAULT ''::text NOT NULL,
    changes bytea
);
CREATE VIEW public.binding_views AS
 SELECT b.id,
    b.tenant_id,
    b.endpoint_id,
    b.server_id,
    b.enabled,
    b.shown_settings,
    b.sealed_settings,
    b.version,
    b.created_at,
    b.updated_at,
    (e.managed AND s.managed) AS managed,
    e.name AS endpoint_name,
    s.name AS server_name,
    e.folded_name AS folded_endpoint_name,
    s.folded_name AS folded_server_name,
    b.first_new_tool
   FROM ((public.bindings b
     JOIN public.endpoints e ON ((e.id = b.endpoint_id)))
     JOIN public.servers s ON ((s.id = b.server_id)));
CREATE TABLE public.call_batches (
    id text NOT NULL,
    stored_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.call_chunks (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    endpoint_id uuid NOT NULL,
    server_id uuid NOT NULL,
    first_micros bigint NOT NULL,
    last_micros bigint NOT NULL,
    outcome integer NOT NULL,
    tool text NOT NULL COLLATE pg_catalog."C",
    records bytea NOT NULL,
    sealed_payloads bytea
);
CREATE TABLE public.call_names (
    tenant_id uuid NOT NULL,
    day_micros bigint NOT NULL,
    server_id uuid NOT NULL,
    tool text NOT NULL COLLATE pg_catalog."C",
    agent_tool text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.call_rollups (
    tenant_id uuid NOT NULL,
    step_seconds integer NOT NULL,
    shape integer NOT NULL,
    start_micros bigint NOT NULL,
    endpoint_id uuid NOT NULL,
    server_id uuid NOT NULL,
    calls bigint NOT NULL,
    total_micros bigint NOT NULL,
    max_micros bigint NOT NULL,
    outcome integer NOT NULL,
    tool text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='85');
CREATE TABLE public.credentials (
    id uuid NOT NULL,
    tenant_id uuid,
    digest bytea NOT NULL,
    session boolean NOT NULL,
    read_only boolean NOT NULL,
    name text NOT NULL,
    hint text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    used_at timestamp with time zone,
    expires_at timestamp with time zone,
    outlet_id uuid,
    user_id uuid,
    enrol_group_id uuid,
    CONSTRAINT credentials_check CHECK ((session OR (tenant_id IS NOT NULL)))
);
CREATE TABLE public.dial_in_tokens (
    server_id uuid NOT NULL,
    digest bytea NOT NULL,
    from_file boolean NOT NULL
);
CREATE TABLE public.enrolments (
    group_id uuid NOT NULL,
    device text NOT NULL,
    endpoint_id uuid NOT NULL
);
CREATE TABLE public.familiar_addresses (
    key text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.goose_db_version (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.goose_db_version ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.goose_db_version_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.grant_flows (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    state_digest bytea NOT NULL,
    sealed_flow bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.grants (
    id uuid NOT NULL,
    revision uuid NOT NULL,
    sealed_grant bytea,
    renewing_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL
);
CREATE TABLE public.group_calls (
    group_id uuid NOT NULL,
    revision bigint NOT NULL,
    staged_revision bigint NOT NULL,
    calls bigint NOT NULL,
    errors bigint NOT NULL,
    total_micros bigint NOT NULL,
    max_micros bigint NOT NULL
);
CREATE TABLE public.group_revisions (
    group_id uuid NOT NULL,
    number bigint NOT NULL,
    base bigint NOT NULL,
    was_staged boolean NOT NULL,
    restored_from bigint NOT NULL,
    actor text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.incidents (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    subject_id uuid NOT NULL,
    kind text NOT NULL,
    moment timestamp with time zone NOT NULL,
    alerted boolean DEFAULT true NOT NULL,
    well_since timestamp with time zone
);
CREATE TABLE public.keyring (
    id text NOT NULL,
    sealed_key bytea NOT NULL
);
CREATE TABLE public.links (
    digest bytea NOT NULL,
    kind integer NOT NULL,
    tenant_id uuid,
    email text NOT NULL,
    admin boolean NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    role integer DEFAULT 0 NOT NULL,
    user_id uuid,
    sender_id uuid
);
CREATE VIEW public.listing_views AS
 SELECT s.id,
    s.name,
    s.description,
    s.folded_name,
    s.folded_text,
    l.sharing,
    s.shown_settings,
    h.tool_count,
    s.forward_identity
   FROM (((public.server_listings l
     JOIN public.servers s ON ((s.id = l.id)))
     JOIN public.server_health h ON ((h.id = s.id)))
     JOIN public.tenants t ON ((t.id = s.tenant_id)))
  WHERE (l.published AND s.enabled AND (NOT t.disabled));
CREATE TABLE public.members (
    tenant_id uuid NOT NULL,
    user_id uuid NOT NULL,
    role integer NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.users (
    id uuid NOT NULL,
    own_tenant_id uuid,
    email text NOT NULL,
    name text NOT NULL,
    folded_text text NOT NULL COLLATE pg_catalog."C",
    language text DEFAULT ''::text NOT NULL,
    admin boolean NOT NULL,
    admin_by_claim boolean NOT NULL,
    password_hash text NOT NULL,
    oidc_issuer text NOT NULL,
    oidc_subject text NOT NULL,
    unverified boolean NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    version bigint DEFAULT 1 NOT NULL
);
CREATE VIEW public.live_links AS
 SELECT l.id,
    l.digest,
    l.kind,
    l.tenant_id,
    l.role,
    l.user_id,
    l.email,
    l.admin,
    l.expires_at,
    COALESCE(NULLIF(sender.email, ''::text), (sender.id)::text, 'operator'::text) AS sender,
    COALESCE(sender.admin, true) AS from_admin
   FROM ((public.links l
     LEFT JOIN public.users sender ON ((sender.id = l.sender_id)))
     LEFT JOIN public.members m ON (((m.tenant_id = l.tenant_id) AND (m.user_id = l.sender_id))))
  WHERE ((l.expires_at > now()) AND ((l.sender_id IS NULL) OR ((NOT sender.disabled) AND
        CASE
            WHEN (l.tenant_id IS NULL) THEN sender.admin
            ELSE (m.role = 3)
        END)));
CREATE VIEW public.member_views AS
 SELECT m.tenant_id,
    m.user_id,
    m.role,
    m.version,
    m.created_at,
    u.email,
    u.name,
    u.admin,
    u.disabled,
    u.own_tenant_id
   FROM (public.members m
     JOIN public.users u ON ((u.id = m.user_id)));
CREATE TABLE public.notebooks (
    id uuid NOT NULL,
    endpoint_id uuid,
    group_id uuid,
    tenant_id uuid NOT NULL,
    stamp uuid DEFAULT gen_random_uuid() NOT NULL,
    notes integer DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    CONSTRAINT notebooks_check CHECK ((id = COALESCE(endpoint_id, group_id)))
);
CREATE TABLE public.notes (
    id uuid NOT NULL,
    notebook_id uuid NOT NULL,
    origin text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    bytes integer NOT NULL,
    sealed_note bytea NOT NULL
);
CREATE TABLE public.notify_rates (
    endpoint_id uuid NOT NULL,
    full_at timestamp with time zone NOT NULL
);
CREATE TABLE public.removed_bindings (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    endpoint_id uuid NOT NULL,
    server_id uuid NOT NULL,
    enabled boolean NOT NULL,
    shown_settings bytea,
    sealed_settings bytea,
    version bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    naming bytea,
    other_names boolean NOT NULL,
    first_new_tool bigint NOT NULL
);
CREATE TABLE public.river_job (
    id bigint NOT NULL,
    state public.river_job_state DEFAULT 'available'::public.river_job_state NOT NULL,
    attempt smallint DEFAULT 0 NOT NULL,
    max_attempts smallint DEFAULT 25 NOT NULL,
    attempted_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    finalized_at timestamp with time zone,
    scheduled_at timestamp with time zone DEFAULT now() NOT NULL,
    priority smallint DEFAULT 1 NOT NULL,
    args jsonb NOT NULL,
    attempted_by text[],
    errors jsonb[],
    kind text NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    queue text DEFAULT 'default'::text NOT NULL,
    tags character varying(255)[] DEFAULT '{}'::character varying[] NOT NULL,
    unique_key bytea,
    unique_states bit(8),
    CONSTRAINT finalized_or_finalized_at_null CHECK ((((finalized_at IS NULL) AND (state <> ALL (ARRAY['cancelled'::public.river_job_state, 'completed'::public.river_job_state, 'discarded'::public.river_job_state]))) OR ((finalized_at IS NOT NULL) AND (state = ANY (ARRAY['cancelled'::public.river_job_state, 'completed'::public.river_job_state, 'discarded'::public.river_job_state]))))),
    CONSTRAINT kind_length CHECK (((char_length(kind) > 0) AND (char_length(kind) < 128))),
    CONSTRAINT max_attempts_is_positive CHECK ((max_attempts > 0)),
    CONSTRAINT priority_in_range CHECK (((priority >= 1) AND (priority <= 4))),
    CONSTRAINT queue_length CHECK (((char_length(queue) > 0) AND (char_length(queue) < 128)))
);
CREATE SEQUENCE public.river_job_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.river_job_id_seq OWNED BY public.river_job.id;
CREATE UNLOGGED TABLE public.river_leader (
    elected_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    leader_id text NOT NULL,
    name text DEFAULT 'default'::text NOT NULL,
    CONSTRAINT leader_id_length CHECK (((char_length(leader_id) > 0) AND (char_length(leader_id) < 128))),
    CONSTRAINT name_length CHECK ((name = 'default'::text))
);
CREATE TABLE public.river_migration (
    line text NOT NULL,
    version bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT line_length CHECK (((char_length(line) > 0) AND (char_length(line) < 128))),
    CONSTRAINT version_gte_1 CHECK ((version >= 1))
);
CREATE TABLE public.river_notification (
    id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    payload text NOT NULL,
    topic text NOT NULL,
    CONSTRAINT topic_length CHECK (((length(topic) > 0) AND (length(topic) < 128)))
);
CREATE SEQUENCE public.river_notification_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.river_notification_id_seq OWNED BY public.river_notification.id;
CREATE TABLE public.river_queue (
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    paused_at timestamp with time zone,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP NOT NULL
);
CREATE TABLE public.schedules (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    endpoint_id uuid NOT NULL,
    device text NOT NULL,
    tool text NOT NULL,
    server_id uuid NOT NULL,
    server_tool text NOT NULL,
    sealed_arguments bytea NOT NULL,
    agreed boolean NOT NULL,
    repeat integer NOT NULL,
    wall_clock timestamp with time zone NOT NULL,
    time_zone text NOT NULL,
    due_at timestamp with time zone,
    running boolean DEFAULT false NOT NULL,
    job_id bigint,
    job_at timestamp with time zone,
    last_due_at timestamp with time zone,
    last_outcome integer DEFAULT 0 NOT NULL,
    last_cause bytea,
    troubled boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.server_folders (
    server_id uuid NOT NULL,
    claim text NOT NULL
);
CREATE TABLE public.server_jobs (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    queued boolean NOT NULL,
    due_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    claim_id uuid,
    claimed_until timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL
);
CREATE VIEW public.tenant_views AS
 SELECT t.id,
    t.name,
    t.folded_name,
    t.trusted,
    t.disabled,
    t.max_endpoints,
    t.max_servers,
    t.calls_per_minute,
    t.version,
    (( SELECT count(*) AS count
           FROM public.members m
          WHERE (m.tenant_id = t.id)))::integer AS member_count
   FROM public.tenants t
  WHERE (t.id <> '00000000-0000-7000-8000-000000000000'::uuid);
CREATE TABLE public.tool_changes (
    server_id uuid NOT NULL,
    id bigint NOT NULL,
    change bytea NOT NULL
);
ALTER TABLE public.tool_changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tool_changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tools (
    server_id uuid NOT NULL,
    "position" integer NOT NULL,
    name text NOT NULL,
    title text NOT NULL,
    description text NOT NULL,
    input_schema text NOT NULL,
    output_schema text NOT NULL,
    annotations text NOT NULL,
    resource boolean NOT NULL,
    opt_in boolean NOT NULL,
    added_later boolean NOT NULL,
    number bigint DEFAULT 0 NOT NULL,
    plain_name text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    contested boolean DEFAULT false NOT NULL,
    gone boolean DEFAULT false NOT NULL
);
CREATE TABLE public.unescaped_settings (
    id uuid NOT NULL
);
CREATE TABLE public.unnamed_tenants (
    tenant_id uuid NOT NULL
);
CREATE TABLE public.usage_days (
    subject_id uuid NOT NULL,
    day_calls bigint NOT NULL,
    day_errors bigint NOT NULL,
    day integer NOT NULL,
    quarters smallint[] NOT NULL,
    calls integer[] NOT NULL,
    errors integer[] NOT NULL,
    sent integer[] NOT NULL
)
WITH (fillfactor='85');
CREATE VIEW public.usage_quarters AS
 SELECT usage_days.subject_id,
    usage_days.day,
    ((usage_days.day * 96) + unnest(usage_days.quarters)) AS quarter,
    unnest(usage_days.calls) AS calls,
    unnest(usage_days.errors) AS errors,
    unnest(usage_days.sent) AS sent
   FROM public.usage_days;
CREATE TABLE public.usage_subjects (
    id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    key uuid NOT NULL,
    tool text NOT NULL COLLATE pg_catalog."C",
    scopes uuid[] NOT NULL,
    name text NOT NULL,
    folded_name text NOT NULL COLLATE pg_catalog."C",
    first_day integer NOT NULL,
    last_day integer NOT NULL
)
WITH (fillfactor='85');
CREATE VIEW public.user_views AS
 SELECT u.id,
    u.own_tenant_id,
    u.email,
    u.name,
    u.folded_text,
    u.language,
    u.admin,
    u.disabled,
    u.unverified,
    u.oidc_issuer,
    u.version,
    u.created_at,
    (u.password_hash <> ''::text) AS has_password,
    COALESCE(t.max_endpoints, 0) AS max_endpoints,
    COALESCE(t.max_servers, 0) AS max_servers,
    COALESCE(t.calls_per_minute, 0) AS calls_per_minute,
    (( SELECT count(*) AS count
           FROM public.endpoints e
          WHERE (e.tenant_id = t.id)))::integer AS endpoint_count,
    (( SELECT count(*) AS count
           FROM public.servers s
          WHERE ((s.tenant_id = t.id) AND (NOT s.draft))))::integer AS server_count,
    (( SELECT count(*) AS count
           FROM public.members m
          WHERE (m.user_id = u.id)))::integer AS tenant_count
   FROM (public.users u
     LEFT JOIN public.tenants t ON ((t.id = u.own_tenant_id)));
ALTER TABLE ONLY public.river_job ALTER COLUMN id SET DEFAULT nextval('public.river_job_id_seq'::regclass);
ALTER TABLE ONLY public.river_notification ALTER COLUMN id SET DEFAULT nextval('public.river_notification_id_seq'::regclass);
INSERT INTO public.audit_events VALUES ('01a2df16-eef4-7ec5-961f-a1407b95a75c', '2027-01-04 05:05:51.83687+00', 'ann@example.com', 'CreateServer', '01a2df16-eeec-77c2-bef0-9c7880a3455a', 'notes', '{name,url,auth}', 'ann@example.com
createserver
01a2df16-eeec-77c2-bef0-9c7880a3455a
notes
added a server
添加服务', '01a2df16-eeb8-7439-9c94-d403300c3550', 'ann@example.com', '', NULL);
INSERT INTO public.audit_events VALUES ('01a2df16-ef00-7805-91ef-dbc0866eaadf', '2027-01-04 05:05:51.866406+00', 'ann@example.com', 'OfferServer', '01a2df16-eeec-77c2-bef0-9c7880a3455a', 'notes', '{server_id,offered,sharing}', 'ann@example.com
offerserver
01a2df16-eeec-77c2-bef0-9c7880a3455a
notes
changed a server’s sharing: offered for sharing; credentials none → the publisher’s
修改服务的共享设置：申请上架；凭据 无 → 使用发布者的', '01a2df16-eeb8-7439-9c94-d403300c3550', 'ann@example.com', '', '\x5a160a076f666665726564120566616c73651a04747275655a110a0773686172696e671a06736861726564');
INSERT INTO public.audit_events VALUES ('01a2df16-ef12-7d00-baea-c3046a3045b4', '2027-01-04 05:05:51.876839+00', 'operator', 'PublishServer', '01a2df16-eeec-77c2-bef0-9c7880a3455a', 'notes', '{server_id,sharing}', 'operator
publishserver
01a2df16-eeec-77c2-bef0-9c7880a3455a
notes
published a server
上架服务', '01a2df16-eeb8-7439-9c94-d403300c3550', 'ann@example.com', '', '\x5a180a097075626c6973686564120566616c73651a0474727565');
INSERT INTO public.audit_events VALUES ('01a2df16-ef23-71ba-b620-cecc62dee5f2', '2027-01-04 05:05:51.89537+00', 'operator', 'Subscribe', '01a2df16-ef19-75df-b92a-6c2255cd7d88', 'notes', '{listing_id}', 'operator
subscribe
01a2df16-ef19-75df-b92a-6c2255cd7d88
notes
subscribed to a server
订阅服务', '00000000-0000-7000-8000-000000000001', '', '', NULL);
INSERT INTO public.audit_events VALUES ('01a2df16-ef3b-7002-bb88-be4379db99eb', '2027-01-04 05:05:51.925378+00', 'operator', 'CreateEndpoint', '01a2df16-ef37-79ac-9fe1-3c8916cb2bb6', 'kitchen', '{name,url}', 'operator
createendpoint
01a2df16-ef37-79ac-9fe1-3c8916cb2bb6
kitchen
added an endpoint
添加接入点', '00000000-0000-7000-8000-000000000001', '', '', NULL);
INSERT INTO public.audit_events VALUES ('01a2df16-ef45-769b-9539-2d60affe1d45', '2027-01-04 05:05:51.934716+00', 'operator', 'CreateBinding', '01a2df16-ef42-7439-9a0f-b44c0bfc0d9f', 'notes', '{endpoint_id,server_id,all_tools,shapes}', 'operator
createbinding
01a2df16-ef42-7439-9a0f-b44c0bfc0d9f
notes
added a binding
添加绑定', '00000000-0000-7000-8000-000000000001', '', '', NULL);
INSERT INTO public.audit_events VALUES ('01a2df16-ef4b-70e8-98a9-c16dac56a380', '2027-01-04 05:05:51.942551+00', 'operator', 'CreateServer', '01a2df16-ef47-76c9-8b24-73bee6cf2fec', 'lamps', '{name,url,http_tools}', 'operator
createserver
01a2df16-ef47-76c9-8b24-73bee6cf2fec
lamps
added a server
添加服务', '00000000-0000-7000-8000-000000000001', '', '', NULL);
INSERT INTO public.bindings VALUES ('01a2df16-ef42-7439-9a0f-b44c0bfc0d9f', '00000000-0000-7000-8000-000000000001', '01a2df16-ef37-79ac-9fe1-3c8916cb2bb6', '01a2df16-ef19-75df-b92a-6c2255cd7d88', true, '\x28014a0f0a047265616412071a050a017a1200', '\x35d0cc133f0c9bf02946b29bf3c619912347b156efa3358ae9538f3d691d82b77bb7380ffbc4f4a33a0aed99ef6a00237ec3c0d7b5d4b2734eb1d9d58a3c45', 1, '2027-01-04 05:05:51.934716+00', '2027-01-04 05:05:51.934716+00', NULL, false, 1);
INSERT INTO public.credentials VALUES ('01a2df16-eed8-77bc-a9e1-0bf0712659e5', '01a2df16-eeb8-7439-9c94-d403300c3550', '\x67d672a597c2b0602797b7efde569b6418182a0645af8293184656067756e9e2', false, false, '', '', '2027-01-04 05:05:51.832845+00', '2027-01-04 05:05:51.836398+00', NULL, NULL, '01a2df16-eecb-76d0-90df-72bcede12929', NULL);
INSERT INTO public.endpoints VALUES ('01a2df16-ef37-79ac-9fe1-3c8916cb2bb6', '00000000-0000-7000-8000-000000000001', 'kitchen', 'kitchen', 'kitchen
1', true, false, '\x35d0cc131510be042f102ac4f5be84905ebd443610e3c4bc908a51e7a133b0a436604c197a8f51eaa7b6f88b69fe558fe87c13c72cdc8ac71a20ab23e8787b483f2e4eab1de13f12feeab2d7324cf522e3ac23dd64cca151c4bac69dfd4089dd1119ccafa7ae3cfb36434eaf', 'xiaozhi.test', 3, '1', 'Zt1BO6qNZAAdya8My_iVTQ', '2100-01-01 00:00:00+00', 0, 1, '2027-01-04 05:05:51.925378+00', '2027-01-04 05:05:51.925378+00', false, '\x12076b69746368656e', NULL, NULL, NULL, '{}');
INSERT INTO public.gateway_presence VALUES ('2027-01-04 05:05:51.553924+00', NULL);
INSERT INTO public.goose_db_version VALUES (1, 0, true, '2027-01-04 05:05:51.546152');
INSERT INTO public.goose_db_version VALUES (2, 1, true, '2027-01-04 05:05:51.553924');
INSERT INTO public.goose_db_version VALUES (3, 2, true, '2027-01-04 05:05:51.588304');
INSERT INTO public.goose_db_version VALUES (4, 3, true, '2027-01-04 05:05:51.602376');
INSERT INTO public.goose_db_version VALUES (5, 4, true, '2027-01-04 05:05:51.605587');
INSERT INTO public.goose_db_version VALUES (6, 5, true, '2027-01-04 05:05:51.61369');
INSERT INTO public.goose_db_version VALUES (7, 10, true, '2027-01-04 05:05:51.621653');
INSERT INTO public.goose_db_version VALUES (8, 11, true, '2027-01-04 05:05:51.623722');
INSERT INTO public.goose_db_version VALUES (9, 12, true, '2027-01-04 05:05:51.63112');
INSERT INTO public.goose_db_version VALUES (10, 15, true, '2027-01-04 05:05:51.652585');
INSERT INTO public.goose_db_version VALUES (11, 16, true, '2027-01-04 05:05:51.66717');
INSERT INTO public.goose_db_version VALUES (12, 17, true, '2027-01-04 05:05:51.675297');
INSERT INTO public.goose_db_version VALUES (13, 18, true, '2027-01-04 05:05:51.689619');
INSERT INTO public.goose_db_version VALUES (14, 20, true, '2027-01-04 05:05:51.692747');
INSERT INTO public.goose_db_version VALUES (15, 21, true, '2027-01-04 05:05:51.706139');
INSERT INTO public.goose_db_version VALUES (16, 22, true, '2027-01-04 05:05:51.707684');
INSERT INTO public.goose_db_version VALUES (17, 23, true, '2027-01-04 05:05:51.709441');
INSERT INTO public.goose_db_version VALUES (18, 24, true, '2027-01-04 05:05:51.712421');
INSERT INTO public.goose_db_version VALUES (19, 25, true, '2027-01-04 05:05:51.721159');
INSERT INTO public.goose_db_version VALUES (20, 26, true, '2027-01-04 05:05:51.768968');
INSERT INTO public.goose_db_version VALUES (21, 27, true, '2027-01-04 05:05:51.769177');
INSERT INTO public.keyring VALUES ('fingerprint', '\x35d0cc137899318fb800a125688f89a622d9cf01ad3dafdd0908bac8b2489c6e4d9e624f34233d1047f8fcacf75d3f7ab739af2de84ec088b164');
INSERT INTO public.members VALUES ('01a2df16-eeb8-7439-9c94-d403300c3550', '01a2df16-eecb-76d0-90df-72bcede12929', 3, 1, '2027-01-04 05:05:51.82351+00');
INSERT INTO public.river_migration VALUES ('main', 1, '2027-01-04 05:05:51.734842+00');
INSERT INTO public.river_migration VALUES ('main', 2, '2027-01-04 05:05:51.739272+00');
INSERT INTO public.river_migration VALUES ('main', 3, '2027-01-04 05:05:51.747798+00');
INSERT INTO public.river_migration VALUES ('main', 4, '2027-01-04 05:05:51.748913+00');
INSERT INTO public.river_migration VALUES ('main', 5, '2027-01-04 05:05:51.752247+00');
INSERT INTO public.river_migration VALUES ('main', 6, '2027-01-04 05:05:51.76091+00');
INSERT INTO public.river_migration VALUES ('main', 7, '2027-01-04 05:05:51.762581+00');
INSERT INTO public.river_migration VALUES ('main', 8, '2027-01-04 05:05:51.768356+00');
INSERT INTO public.server_health VALUES ('01a2df16-eeec-77c2-bef0-9c7880a3455a', 2, NULL, NULL, '', 1, 348, 1, '2027-01-04 05:05:51.875163+00', NULL, NULL);
INSERT INTO public.server_health VALUES ('01a2df16-ef19-75df-b92a-6c2255cd7d88', 2, NULL, NULL, '', 1, 348, 1, '2027-01-04 05:05:51.91559+00', NULL, NULL);
INSERT INTO public.server_health VALUES ('01a2df16-ef47-76c9-8b24-73bee6cf2fec', 1, NULL, NULL, '', 0, 0, 0, NULL, NULL, NULL);
INSERT INTO public.server_jobs VALUES ('01a2df16-eeec-77c2-bef0-9c7880a3455a', '01a2df16-eeb8-7439-9c94-d403300c3550', true, '2027-01-04 05:15:14.042459+00', NULL, NULL, 0);
INSERT INTO public.server_jobs VALUES ('01a2df16-ef19-75df-b92a-6c2255cd7d88', '00000000-0000-7000-8000-000000000001', true, '2027-01-04 05:13:58.581868+00', NULL, NULL, 0);
INSERT INTO public.server_jobs VALUES ('01a2df16-ef47-76c9-8b24-73bee6cf2fec', '00000000-0000-7000-8000-000000000001', true, '2027-01-04 05:06:01.948549+00', '47514089-71f9-438b-84b7-694653141883', '2027-01-04 05:06:01.948549+00', 1);
INSERT INTO public.server_listings VALUES ('01a2df16-eeec-77c2-bef0-9c7880a3455a', true, true, 1);
INSERT INTO public.servers VALUES ('01a2df16-eeec-77c2-bef0-9c7880a3455a', '01a2df16-eeb8-7439-9c94-d403300c3550', 'notes', '', 'notes', 'notes', true, false, 1, 'notes.test', 'default', 300000, false, '\x42020a00', '\x35d0cc1337fbc830756d8e5542f67e80c324940f9b10a9a94bf88ab544fcefb521f2f2e9dc6ca1bf528ab561ffbf7702b14da3ae0a7fd2b7292c870e77f4b129b51d488646', 1, NULL, false, NULL, 3, '2027-01-04 05:05:51.83687+00', '2027-01-04 05:05:51.876839+00', NULL, false, false, NULL, NULL, false);
INSERT INTO public.servers VALUES ('01a2df16-ef19-75df-b92a-6c2255cd7d88', '00000000-0000-7000-8000-000000000001', 'notes', '', 'notes', 'notes', true, false, 1, '', 'default', 300000, false, NULL, NULL, 1, '01a2df16-eeec-77c2-bef0-9c7880a3455a', false, NULL, 1, '2027-01-04 05:05:51.89537+00', '2027-01-04 05:05:51.89537+00', NULL, false, false, NULL, NULL, false);
INSERT INTO public.servers VALUES ('01a2df16-ef47-76c9-8b24-73bee6cf2fec', '00000000-0000-7000-8000-000000000001', 'lamps', '', 'lamps', 'lamps', true, false, 5, 'lamps.test', 'default', 300000, false, NULL, '\x35d0cc133d16d41f7f32c46fdb62168c656ea98a1a05aacbd9b49d498e48136540f99ff4ff8bad5523d66bdb68f7123254828f1544a36795c576666231ed732d04008e172b4f1223ef90a5fdc0db1302ad9c1f2deb28ab8bc05673c5aa805f5827c1af0534e634', 1, NULL, false, NULL, 1, '2027-01-04 05:05:51.942551+00', '2027-01-04 05:05:51.942551+00', NULL, false, true, NULL, NULL, false);
INSERT INTO public.tenants VALUES ('00000000-0000-7000-8000-000000000001', true, false, 0, 0, 0, '', '', '', '', 1);
INSERT INTO public.tenants VALUES ('00000000-0000-7000-8000-000000000000', false, true, 0, 0, 0, '', '', '', '', 1);
INSERT INTO public.tenants VALUES ('01a2df16-eeb8-7439-9c94-d403300c3550', false, false, 0, 0, 0, '01a2df16-eecb-76d0-90df-72bcede12929', 'ann@example.com', 'ann@example.com', '', 1);
INSERT INTO public.tools VALUES ('01a2df16-eeec-77c2-bef0-9c7880a3455a', 0, 'read', '', 'Does read', '{"type":"object", "properties":{"z":{},"a":{"maximum":9007199254740993}}}', '', '', false, false, false, 0, 'read', false, false);
INSERT INTO public.tools VALUES ('01a2df16-ef19-75df-b92a-6c2255cd7d88', 0, 'read', '', 'Does read', '{"type":"object", "properties":{"z":{},"a":{"maximum":9007199254740993}}}', '', '', false, false, false, 0, 'read', false, false);
INSERT INTO public.users VALUES ('01a2df16-eecb-76d0-90df-72bcede12929', '01a2df16-eeb8-7439-9c94-d403300c3550', 'ann@example.com', '', '', '', false, false, '', '', '', false, '2027-01-04 05:05:51.821589+00', false, 1);
SELECT pg_catalog.setval('public.goose_db_version_id_seq', 21, true);
SELECT pg_catalog.setval('public.river_job_id_seq', 1, false);
SELECT pg_catalog.setval('public.river_notification_id_seq', 1, false);
SELECT pg_catalog.setval('public.tool_changes_id_seq', 1, false);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (channel_id, id);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.audit_events
    ADD CONSTRAINT audit_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bindings
    ADD CONSTRAINT bindings_endpoint_id_server_id_key UNIQUE (endpoint_id, server_id);
ALTER TABLE ONLY public.bindings
    ADD CONSTRAINT bindings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.call_batches
    ADD CONSTRAINT call_batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.call_chunks
    ADD CONSTRAINT call_chunks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.call_names
    ADD CONSTRAINT call_names_pkey PRIMARY KEY (tenant_id, day_micros, server_id, tool, agent_tool);
ALTER TABLE ONLY public.call_rollups
    ADD CONSTRAINT call_rollups_pkey PRIMARY KEY (tenant_id, step_seconds, shape, start_micros, endpoint_id, server_id, tool, outcome);
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_tenant_id_name_key UNIQUE (tenant_id, name);
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dial_in_tokens
    ADD CONSTRAINT dial_in_tokens_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.dial_in_tokens
    ADD CONSTRAINT dial_in_tokens_pkey PRIMARY KEY (server_id);
ALTER TABLE ONLY public.endpoint_states
    ADD CONSTRAINT endpoint_states_pkey PRIMARY KEY (endpoint_id);
ALTER TABLE ONLY public.endpoints
    ADD CONSTRAINT endpoints_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.endpoints
    ADD CONSTRAINT endpoints_tenant_id_id_key UNIQUE (tenant_id, id);
ALTER TABLE ONLY public.enrolments
    ADD CONSTRAINT enrolments_pkey PRIMARY KEY (group_id, device);
ALTER TABLE ONLY public.familiar_addresses
    ADD CONSTRAINT familiar_addresses_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.goose_db_version
    ADD CONSTRAINT goose_db_version_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.grant_flows
    ADD CONSTRAINT grant_flows_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.grant_flows
    ADD CONSTRAINT grant_flows_state_digest_key UNIQUE (state_digest);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.group_bindings
    ADD CONSTRAINT group_bindings_group_id_revision_server_id_key UNIQUE (group_id, revision, server_id);
ALTER TABLE ONLY public.group_bindings
    ADD CONSTRAINT group_bindings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.group_calls
    ADD CONSTRAINT group_calls_pkey PRIMARY KEY (group_id, revision, staged_revision);
ALTER TABLE ONLY public.group_revisions
    ADD CONSTRAINT group_revisions_pkey PRIMARY KEY (group_id, number);
ALTER TABLE ONLY public.groups
    ADD CONSTRAINT groups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.groups
    ADD CONSTRAINT groups_tenant_id_folded_name_key UNIQUE (tenant_id, folded_name);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_subject_id_kind_key UNIQUE (subject_id, kind);
ALTER TABLE ONLY public.keyring
    ADD CONSTRAINT keyring_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_id_key UNIQUE (id);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (tenant_id, user_id);
ALTER TABLE ONLY public.notebooks
    ADD CONSTRAINT notebooks_endpoint_id_key UNIQUE (endpoint_id);
ALTER TABLE ONLY public.notebooks
    ADD CONSTRAINT notebooks_group_id_key UNIQUE (group_id);
ALTER TABLE ONLY public.notebooks
    ADD CONSTRAINT notebooks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notify_rates
    ADD CONSTRAINT notify_rates_pkey PRIMARY KEY (endpoint_id);
ALTER TABLE ONLY public.removed_bindings
    ADD CONSTRAINT removed_bindings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.river_job
    ADD CONSTRAINT river_job_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.river_leader
    ADD CONSTRAINT river_leader_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.river_migration
    ADD CONSTRAINT river_migration_pkey1 PRIMARY KEY (line, version);
ALTER TABLE ONLY public.river_notification
    ADD CONSTRAINT river_notification_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.river_queue
    ADD CONSTRAINT river_queue_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.server_folders
    ADD CONSTRAINT server_folders_pkey PRIMARY KEY (server_id);
ALTER TABLE ONLY public.server_health
    ADD CONSTRAINT server_health_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.server_jobs
    ADD CONSTRAINT server_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.server_listings
    ADD CONSTRAINT server_listings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.servers
    ADD CONSTRAINT servers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.servers
    ADD CONSTRAINT servers_tenant_id_id_key UNIQUE (tenant_id, id);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tool_changes
    ADD CONSTRAINT tool_changes_pkey PRIMARY KEY (server_id, id);
ALTER TABLE ONLY public.tools
    ADD CONSTRAINT tools_pkey PRIMARY KEY (server_id, "position");
ALTER TABLE ONLY public.unescaped_settings
    ADD CONSTRAINT unescaped_settings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.unnamed_tenants
    ADD CONSTRAINT unnamed_tenants_pkey PRIMARY KEY (tenant_id);
ALTER TABLE ONLY public.usage_days
    ADD CONSTRAINT usage_days_pkey PRIMARY KEY (subject_id, day);
ALTER TABLE ONLY public.usage_subjects
    ADD CONSTRAINT usage_subjects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_tenant_id_key UNIQUE (own_tenant_id);
CREATE INDEX audit_events_created_at_idx ON public.audit_events USING btree (created_at);
CREATE INDEX audit_events_tenant_id_id_idx ON public.audit_events USING btree (tenant_id, id);
CREATE INDEX bindings_server_id_id_idx ON public.bindings USING btree (server_id, id);
CREATE INDEX bindings_tenant_id_id_idx ON public.bindings USING btree (tenant_id, id);
CREATE INDEX bindings_tenant_id_idx ON public.bindings USING btree (tenant_id) WHERE other_names;
CREATE INDEX call_chunks_tenant_id_endpoint_id_idx ON public.call_chunks USING btree (tenant_id, endpoint_id) WHERE (sealed_payloads IS NOT NULL);
CREATE INDEX call_chunks_tenant_id_endpoint_id_last_micros_server_id_out_idx ON public.call_chunks USING btree (tenant_id, endpoint_id, last_micros, server_id, outcome, tool);
CREATE INDEX call_chunks_tenant_id_last_micros_idx ON public.call_chunks USING btree (tenant_id, last_micros);
CREATE INDEX call_chunks_tenant_id_last_micros_outcome_idx ON public.call_chunks USING btree (tenant_id, last_micros, outcome) WHERE (outcome <> 1);
CREATE INDEX call_chunks_tenant_id_server_id_last_micros_outcome_idx ON public.call_chunks USING btree (tenant_id, server_id, last_micros, outcome);
CREATE INDEX call_chunks_tenant_id_tool_last_micros_server_id_outcome_idx ON public.call_chunks USING btree (tenant_id, tool, last_micros, server_id, outcome);
CREATE INDEX call_rollups_tenant_id_endpoint_id_step_seconds_shape_start_idx ON public.call_rollups USING btree (tenant_id, endpoint_id, step_seconds, shape, start_micros) WHERE (shape <> 1);
CREATE INDEX call_rollups_tenant_id_tool_step_seconds_start_micros_idx ON public.call_rollups USING btree (tenant_id, tool, step_seconds, start_micros) WHERE (shape = 3);
CREATE INDEX credentials_enrol_group_id_idx ON public.credentials USING btree (enrol_group_id) WHERE (enrol_group_id IS NOT NULL);
CREATE INDEX credentials_outlet_id_idx ON public.credentials USING btree (outlet_id) WHERE (outlet_id IS NOT NULL);
CREATE INDEX credentials_tenant_id_id_idx ON public.credentials USING btree (tenant_id, id);
CREATE INDEX credentials_user_id_id_idx ON public.credentials USING btree (user_id, id);
CREATE INDEX endpoints_groups_idx ON public.endpoints USING gin (groups) WITH (fastupdate=off);
CREATE INDEX endpoints_removed_from_idx ON public.endpoints USING btree (removed_from) WHERE (removed_from IS NOT NULL);
CREATE INDEX endpoints_tenant_id_folded_name_id_idx ON public.endpoints USING btree (tenant_id, folded_name, id);
CREATE INDEX endpoints_tenant_id_peer_key_idx ON public.endpoints USING btree (tenant_id, peer_key);
CREATE INDEX enrolments_endpoint_id_idx ON public.enrolments USING btree (endpoint_id);
CREATE INDEX group_bindings_server_id_idx ON public.group_bindings USING btree (server_id);
CREATE INDEX groups_tenant_id_name_idx ON public.groups USING btree (tenant_id, name);
CREATE INDEX incidents_tenant_id_idx ON public.incidents USING btree (tenant_id);
CREATE INDEX links_tenant_id_id_idx ON public.links USING btree (tenant_id, id);
CREATE INDEX members_user_id_idx ON public.members USING btree (user_id);
CREATE INDEX notebooks_tenant_id_idx ON public.notebooks USING btree (tenant_id);
CREATE INDEX notes_notebook_id_digest_idx ON public.notes USING btree (notebook_id, digest);
CREATE UNIQUE INDEX one_default_group ON public.groups USING btree (tenant_id) WHERE is_default;
CREATE UNIQUE INDEX one_subscription ON public.servers USING btree (listing_id, tenant_id) WHERE ((NOT draft) AND (listing_id IS NOT NULL));
CREATE INDEX removed_bindings_endpoint_id_idx ON public.removed_bindings USING btree (endpoint_id);
CREATE INDEX removed_bindings_server_id_idx ON public.removed_bindings USING btree (server_id);
CREATE INDEX river_job_args_index ON public.river_job USING gin (args);
CREATE INDEX river_job_kind ON public.river_job USING btree (kind);
CREATE INDEX river_job_metadata_index ON public.river_job USING gin (metadata);
CREATE INDEX river_job_prioritized_fetching_index ON public.river_job USING btree (state, queue, priority, scheduled_at, id);
CREATE INDEX river_job_state_and_finalized_at_index ON public.river_job USING btree (state, finalized_at) WHERE (finalized_at IS NOT NULL);
CREATE UNIQUE INDEX river_job_unique_idx ON public.river_job USING btree (unique_key) WHERE ((unique_key IS NOT NULL) AND (unique_states IS NOT NULL) AND public.river_job_state_in_bitmask(unique_states, state));
CREATE INDEX river_notification_created_at_idx ON public.river_notification USING btree (created_at);
CREATE INDEX river_notification_topic_id_idx ON public.river_notification USING btree (topic, id);
CREATE INDEX schedules_endpoint_id_id_idx ON public.schedules USING btree (endpoint_id, id);
CREATE INDEX schedules_job_at_idx ON public.schedules USING btree (job_at);
CREATE INDEX schedules_tenant_id_id_idx ON public.schedules USING btree (tenant_id, id);
CREATE INDEX schedules_tenant_id_job_at_idx ON public.schedules USING btree (tenant_id, job_at);
CREATE INDEX schedules_tenant_id_last_due_at_idx ON public.schedules USING btree (tenant_id, last_due_at) WHERE troubled;
CREATE INDEX server_jobs_due_at_idx ON public.server_jobs USING btree (due_at) WHERE queued;
CREATE INDEX servers_created_at_idx ON public.servers USING btree (created_at) WHERE draft;
CREATE INDEX servers_removed_from_idx ON public.servers USING btree (removed_from) WHERE (removed_from IS NOT NULL);
CREATE INDEX servers_tenant_id_folded_name_id_idx ON public.servers USING btree (tenant_id, folded_name, id);
CREATE INDEX tools_plain_name_server_id_idx ON public.tools USING btree (plain_name, server_id);
CREATE INDEX usage_days_day_idx ON public.usage_days USING btree (day);
CREATE INDEX usage_subjects_key_idx ON public.usage_subjects USING btree (key);
CREATE INDEX usage_subjects_tenant_id_kind_folded_name_key_tool_idx ON public.usage_subjects USING btree (tenant_id, kind, folded_name, key, tool);
CREATE UNIQUE INDEX users_email_idx ON public.users USING btree (email) WHERE (password_hash <> ''::text);
CREATE INDEX users_id_idx ON public.users USING btree (id) WHERE admin;
CREATE UNIQUE INDEX users_oidc_issuer_oidc_subject_idx ON public.users USING btree (oidc_issuer, oidc_subject) WHERE (oidc_subject <> ''::text);
CREATE TRIGGER access_changed AFTER DELETE OR UPDATE ON public.members FOR EACH ROW EXECUTE FUNCTION public.announce_member_access();
CREATE TRIGGER access_changed AFTER UPDATE ON public.tenants FOR EACH ROW WHEN (((old.trusted <> new.trusted) OR (old.disabled <> new.disabled))) EXECUTE FUNCTION public.announce_tenant_access();
CREATE TRIGGER access_changed AFTER UPDATE ON public.users FOR EACH ROW WHEN (((old.admin <> new.admin) OR (old.disabled <> new.disabled))) EXECUTE FUNCTION public.announce_user_access();
CREATE TRIGGER announce_channel AFTER INSERT OR DELETE OR UPDATE OF version, failures ON public.channels FOR EACH ROW EXECUTE FUNCTION public.announce_row('channel');
CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF version ON public.bindings FOR EACH ROW EXECUTE FUNCTION public.announce_binding();
CREATE TRIGGER changed AFTER INSERT OR UPDATE ON public.endpoint_states FOR EACH ROW EXECUTE FUNCTION public.announce_endpoint_status();
CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF version, dial_epoch ON public.endpoints FOR EACH ROW EXECUTE FUNCTION public.announce_row('endpoint');
CREATE TRIGGER changed AFTER UPDATE ON public.gateway_presence FOR EACH ROW WHEN ((old.cause IS DISTINCT FROM new.cause)) EXECUTE FUNCTION public.announce_every_endpoint_status();
CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF version ON public.groups FOR EACH ROW EXECUTE FUNCTION public.announce_row('group');
CREATE TRIGGER changed AFTER UPDATE ON public.schedules FOR EACH ROW WHEN ((NOT new.running)) EXECUTE FUNCTION public.announce_row('schedule');
CREATE TRIGGER changed AFTER INSERT OR UPDATE OF version, revision ON public.servers FOR EACH ROW WHEN ((NOT new.draft)) EXECUTE FUNCTION public.announce_row('server');
CREATE TRIGGER changed AFTER UPDATE ON public.tenants FOR EACH ROW WHEN (((old.trusted <> new.trusted) OR (old.disabled <> new.disabled) OR (old.calls_per_minute <> new.calls_per_minute) OR (old.owner_id <> new.owner_id) OR (old.owner_email <> new.owner_email))) EXECUTE FUNCTION public.announce_tenant();
CREATE TRIGGER deleted AFTER DELETE ON public.servers FOR EACH ROW WHEN ((NOT old.draft)) EXECUTE FUNCTION public.announce_row('server');
CREATE TRIGGER due AFTER UPDATE OF due_at ON public.server_jobs FOR EACH ROW WHEN ((new.queued AND (new.due_at <= now()))) EXECUTE FUNCTION public.announce_row('discovery_due');
CREATE TRIGGER erase_subscriber_credentials AFTER DELETE ON public.servers FOR EACH ROW EXECUTE FUNCTION public.erase_subscriber_credentials();
CREATE TRIGGER follow AFTER INSERT OR UPDATE OF enabled ON public.servers FOR EACH ROW EXECUTE FUNCTION public.follow_server();
CREATE TRIGGER forget_calls AFTER DELETE ON public.tenants FOR EACH ROW EXECUTE FUNCTION public.forget_calls();
CREATE TRIGGER forget_payloads AFTER DELETE ON public.endpoints FOR EACH ROW EXECUTE FUNCTION public.forget_payloads();
CREATE TRIGGER job_replaced AFTER DELETE OR UPDATE OF job_id ON public.schedules FOR EACH ROW EXECUTE FUNCTION public.drop_schedule_job();
CREATE TRIGGER key_revoked AFTER DELETE ON public.credentials FOR EACH ROW WHEN ((NOT old.session)) EXECUTE FUNCTION public.announce_row('access');
CREATE TRIGGER listed AFTER INSERT OR DELETE ON public.schedules FOR EACH ROW EXECUTE FUNCTION public.announce_row('schedule');
CREATE TRIGGER listing_changed AFTER DELETE OR UPDATE OF version, revision ON public.servers FOR EACH ROW EXECUTE FUNCTION public.announce_subscriptions();
CREATE TRIGGER named AFTER UPDATE OF naming ON public.bindings FOR EACH ROW WHEN ((old.version = new.version)) EXECUTE FUNCTION public.announce_binding();
CREATE TRIGGER named AFTER UPDATE OF naming ON public.group_bindings FOR EACH ROW EXECUTE FUNCTION public.announce_group_binding();
CREATE TRIGGER rediscover_builtin AFTER INSERT OR DELETE OR UPDATE OF name, enabled ON public.channels FOR EACH ROW EXECUTE FUNCTION public.rediscover_builtin();
CREATE TRIGGER removed AFTER UPDATE OF tenant_id ON public.endpoints FOR EACH ROW EXECUTE FUNCTION public.announce_removal('endpoint');
CREATE TRIGGER removed AFTER UPDATE OF tenant_id ON public.servers FOR EACH ROW EXECUTE FUNCTION public.announce_removal('server');
CREATE TRIGGER rename_usage AFTER UPDATE OF name ON public.endpoints FOR EACH ROW WHEN ((new.name <> old.name)) EXECUTE FUNCTION public.rename_usage();
CREATE TRIGGER rename_usage AFTER UPDATE OF name ON public.groups FOR EACH ROW WHEN ((new.name <> old.name)) EXECUTE FUNCTION public.rename_usage();
CREATE TRIGGER rename_usage AFTER UPDATE OF name ON public.servers FOR EACH ROW WHEN ((new.name <> old.name)) EXECUTE FUNCTION public.rename_usage();
CREATE TRIGGER session_ended AFTER DELETE ON public.credentials FOR EACH ROW WHEN (old.session) EXECUTE FUNCTION public.announce_session_access();
CREATE TRIGGER status_changed AFTER UPDATE OF health ON public.server_health FOR EACH ROW EXECUTE FUNCTION public.announce_server('server_status');
CREATE TRIGGER tools_changed AFTER UPDATE OF tools_revision ON public.server_health FOR EACH ROW EXECUTE FUNCTION public.announce_server('server');
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.channels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.bindings
    ADD CONSTRAINT bindings_tenant_id_endpoint_id_fkey FOREIGN KEY (tenant_id, endpoint_id) REFERENCES public.endpoints(tenant_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY public.bindings
    ADD CONSTRAINT bindings_tenant_id_server_id_fkey FOREIGN KEY (tenant_id, server_id) REFERENCES public.servers(tenant_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY public.call_names
    ADD CONSTRAINT call_names_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_enrol_group_id_fkey FOREIGN KEY (enrol_group_id) REFERENCES public.groups(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_tenant_id_outlet_id_fkey FOREIGN KEY (tenant_id, outlet_id) REFERENCES public.endpoints(tenant_id, id) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dial_in_tokens
    ADD CONSTRAINT dial_in_tokens_server_id_fkey FOREIGN KEY (server_id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.endpoint_states
    ADD CONSTRAINT endpoint_states_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES public.endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.endpoints
    ADD CONSTRAINT endpoints_removed_from_fkey FOREIGN KEY (removed_from) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.endpoints
    ADD CONSTRAINT endpoints_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.enrolments
    ADD CONSTRAINT enrolments_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES public.endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.enrolments
    ADD CONSTRAINT enrolments_group_id_fkey FOREIGN KEY (group_id) REFERENCES public.groups(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.grant_flows
    ADD CONSTRAINT grant_flows_id_fkey FOREIGN KEY (id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_id_fkey FOREIGN KEY (id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.group_bindings
    ADD CONSTRAINT group_bindings_group_id_revision_fkey FOREIGN KEY (group_id, revision) REFERENCES public.group_revisions(group_id, number) ON DELETE CASCADE;
ALTER TABLE ONLY public.group_bindings
    ADD CONSTRAINT group_bindings_server_id_fkey FOREIGN KEY (server_id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.group_calls
    ADD CONSTRAINT group_calls_group_id_revision_fkey FOREIGN KEY (group_id, revision) REFERENCES public.group_revisions(group_id, number) ON DELETE CASCADE;
ALTER TABLE ONLY public.group_revisions
    ADD CONSTRAINT group_revisions_group_id_fkey FOREIGN KEY (group_id) REFERENCES public.groups(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.groups
    ADD CONSTRAINT groups_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_sender_id_fkey FOREIGN KEY (sender_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notebooks
    ADD CONSTRAINT notebooks_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES public.endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notebooks
    ADD CONSTRAINT notebooks_group_id_fkey FOREIGN KEY (group_id) REFERENCES public.groups(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notebooks
    ADD CONSTRAINT notebooks_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_notebook_id_fkey FOREIGN KEY (notebook_id) REFERENCES public.notebooks(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notify_rates
    ADD CONSTRAINT notify_rates_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES public.endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.removed_bindings
    ADD CONSTRAINT removed_bindings_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES public.endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.removed_bindings
    ADD CONSTRAINT removed_bindings_server_id_fkey FOREIGN KEY (server_id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_tenant_id_endpoint_id_fkey FOREIGN KEY (tenant_id, endpoint_id) REFERENCES public.endpoints(tenant_id, id) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.server_folders
    ADD CONSTRAINT server_folders_server_id_fkey FOREIGN KEY (server_id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.server_health
    ADD CONSTRAINT server_health_id_fkey FOREIGN KEY (id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.server_jobs
    ADD CONSTRAINT server_jobs_id_fkey FOREIGN KEY (id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.server_listings
    ADD CONSTRAINT server_listings_id_fkey FOREIGN KEY (id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.servers
    ADD CONSTRAINT servers_removed_from_fkey FOREIGN KEY (removed_from) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.servers
    ADD CONSTRAINT servers_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tool_changes
    ADD CONSTRAINT tool_changes_server_id_fkey FOREIGN KEY (server_id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tools
    ADD CONSTRAINT tools_server_id_fkey FOREIGN KEY (server_id) REFERENCES public.servers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.unnamed_tenants
    ADD CONSTRAINT unnamed_tenants_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.usage_days
    ADD CONSTRAINT usage_days_subject_id_fkey FOREIGN KEY (subject_id) REFERENCES public.usage_subjects(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.usage_subjects
    ADD CONSTRAINT usage_subjects_tenant_id_fkey FOREIGN KEY (tenant_id) REFERENCES public.tenants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_own_tenant_id_fkey FOREIGN KEY (own_tenant_id) REFERENCES public.tenants(id) ON DELETE SET NULL;
