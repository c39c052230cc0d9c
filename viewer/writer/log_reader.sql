-- name: size
SELECT page_count * 4096 FROM pragma_page_count;
