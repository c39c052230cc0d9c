-- name: format
SELECT application_id, user_version, page_size, (SELECT count(*) FROM sqlite_schema)
FROM pragma_application_id, pragma_user_version, pragma_page_size;
