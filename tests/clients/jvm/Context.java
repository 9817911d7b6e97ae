package android.content;

import java.io.File;
import java.io.InputStream;

/** Declares what the guide's example uses of Android. */
public interface Context {
    File getNoBackupFilesDir();

    AssetManager getAssets();

    interface AssetManager {
        InputStream open(String name);

        InputStream open(String name, int accessMode);
    }
}
