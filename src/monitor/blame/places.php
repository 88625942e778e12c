<?php

declare(strict_types=1);

namespace Canonry;

/** Finds the file and line that a piece of code stands at. A place is a pair of the two. */
final class Places
{
    public const NOWHERE = ['', 0];

    /** @return array{string, int} */
    public static function of(callable $callback): array
    {
        $function = new \ReflectionFunction(\Closure::fromCallable($callback));
        return [(string) $function->getFileName(), (int) $function->getStartLine()];
    }

    /**
     * The nearest plugin or theme file on the call stack, within the running hook.
     *
     * @return array{string, int}
     */
    public static function printer(): array
    {
        $core = self::NOWHERE;
        foreach (debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 20) as $frame) {
            $place = [$frame['file'] ?? __FILE__, $frame['line'] ?? 0];
            if (basename($place[0]) === 'class-wp-hook.php') {
                break;
            } elseif ($place[0] !== __FILE__ && !self::isCore($place[0])) {
                return $place;
            } elseif ($place[0] !== __FILE__ && $core[0] === '') {
                $core = $place;
            }
        }
        return $core;
    }

    /**
     * Who printed before this plugin loaded. Under a buffer PHP does not tell, but a file with a byte
     * order mark or text around its PHP tags gives itself away.
     *
     * @return array{string, int}
     */
    public static function earlyPrinter(): array
    {
        if (headers_sent($file, $line)) {
            return [$file, $line];
        }
        $outsideTags = '/\A(?!<\?php)|\?>\r?\n?+(?!.*<\?)./s';
        return [self::buffered() > 0 ? self::search($outsideTags)[0] : '', 0];
    }

    /** How many bytes of output wait in buffers. */
    public static function buffered(): int
    {
        return (int) array_sum(array_column(ob_get_status(true), 'buffer_used'));
    }

    /**
     * Where a plugin or theme seems to hook one of WordPress's own functions, such as __return_zero.
     * WordPress does not remember who added a callback, so the source is searched.
     *
     * @return array{string, int}
     */
    public static function registration(string $hook, string $function): array
    {
        static $found = [];
        $call = sprintf('/[\'"]%s[\'"]\s*,\s*[\'"]\\\\*%s[\'"]/', preg_quote($hook, '/'), preg_quote($function, '/'));
        return $found[$call] ??= self::search($call);
    }

    /** Whether a file is WordPress's own. PHP's own functions, which have no file, count too. */
    public static function isCore(string $file): bool
    {
        $core = '~^($|wp-includes/|wp-admin/|index\.php$|wp-(?!config)[\w-]+\.php$)~';
        return preg_match($core, self::shorten($file)) === 1;
    }

    /** A file's path as it would be in a usual WordPress folder, wherever this site keeps it. */
    public static function shorten(string $file): string
    {
        static $known = [];
        return $known[$file] ??= self::usualPath(wp_normalize_path($file));
    }

    private static function usualPath(string $file): string
    {
        $folders = [
            WP_PLUGIN_DIR => 'wp-content/plugins/',
            WPMU_PLUGIN_DIR => 'wp-content/mu-plugins/',
            WP_CONTENT_DIR => 'wp-content/',
            ABSPATH => '',
        ];
        foreach (($GLOBALS['wp_plugin_paths'] ?? []) as $linked => $real) {
            $folders = [$real => 'wp-content/plugins/' . basename($linked) . '/'] + $folders;
        }
        foreach ($folders as $folder => $usual) {
            $folder = rtrim(wp_normalize_path((string) realpath($folder)), '/') . '/';
            if ($folder !== '/' && strpos($file, $folder) === 0) {
                return $usual . substr($file, strlen($folder));
            }
        }
        // Some hosts link each theme in from elsewhere.
        return preg_match('~/(wp-content/.*)~', $file, $found) ? $found[1] : basename($file);
    }

    /**
     * The first match in the loaded files that are not WordPress's own.
     *
     * @return array{string, int}
     */
    private static function search(string $pattern): array
    {
        foreach (get_included_files() as $file) {
            if ($file === __FILE__ || self::isCore($file) || !is_readable($file)) {
                continue;
            }
            $source = (string) file_get_contents($file);
            if (preg_match($pattern, $source, $found, PREG_OFFSET_CAPTURE)) {
                return [$file, 1 + substr_count(substr($source, 0, $found[0][1]), "\n")];
            }
        }
        return self::NOWHERE;
    }
}
