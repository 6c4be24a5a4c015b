-- Settings and pins may now hold variables.

-- +goose Up

-- Its settings use variables or have pins, so a catalog must open them. They can hold a large document.
ALTER TABLE servers ADD COLUMN shapes_catalog boolean NOT NULL DEFAULT false;

-- Servers and bindings whose texts were stored when "${" meant nothing. The registry escapes
-- them before it serves, and deletes each row as it does.
CREATE TABLE unescaped_settings (id uuid PRIMARY KEY);
INSERT INTO unescaped_settings
SELECT id FROM servers WHERE sealed_settings IS NOT NULL
UNION SELECT id FROM bindings WHERE sealed_settings IS NOT NULL;
